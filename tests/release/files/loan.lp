good :- val(income,I), I >= 50, val(area,"north").
good :- val(age,A), A >= 60.
label(yes) :- good.
label(no) :- not good.
