p(a). p(e).
q(a,b).
r(a,c).
