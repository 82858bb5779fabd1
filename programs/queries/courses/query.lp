% Does John teach a course of his own department?
answer :- dep(Y,john), course(_,john,Y).
