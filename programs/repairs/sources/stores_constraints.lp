% No store receives goods from a store.
:- s(X), r(X,Y), s(Y).
