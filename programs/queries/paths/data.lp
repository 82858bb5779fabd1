% Three ways from a to b, of one, two and three edges.
edge(a,b).
edge(a,c). edge(c,b).
edge(a,d). edge(d,e). edge(e,b).
