% A classifier as rules: is the weather good for a game?

domain(outlook,("sunny";"overcast";"rain")).
domain(humidity,("normal";"high")).
domain(wind,("weak";"strong")).

label(yes) :- val(outlook,"overcast").
label(yes) :- val(outlook,"sunny"), val(humidity,"normal").
label(yes) :- val(outlook,"rain"), val(wind,"weak").
label(no) :- not label(yes).
