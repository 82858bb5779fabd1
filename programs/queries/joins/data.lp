r(a,b). r(a,c). r(c,b).
s(b). s(c).
