answer :- r(X,Y), s(Y).
