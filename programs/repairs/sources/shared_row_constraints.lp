% Both violations hold p(a), so the smallest repair deletes it alone.
:- p(X), q(X,_).
:- p(X), r(X,_).
