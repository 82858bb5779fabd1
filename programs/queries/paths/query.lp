% Does a reach b?
reach(Y) :- edge(a,Y).
reach(Z) :- reach(Y), edge(Y,Z).
answer :- reach(b).
