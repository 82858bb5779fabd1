% A classifier as rules: is a loan granted?

domain(age,(18;25)).
domain(income,(70;80)).
domain(area,("harlem";"brooklyn")).

label(granted) :- val(age,25).
label(granted) :- val(income,80), val(area,"brooklyn").
label(refused) :- not label(granted).
