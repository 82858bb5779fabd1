% Does some store receive goods from a store?
answer :- s(X), r(X,Y), s(Y).
