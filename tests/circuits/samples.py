"""(¬x1 ∧ ¬x2 ∧ ¬x3) ∨ (x1 ∧ x2) ∨ (x2 ∧ x3), in every format."""

TABLE = [1, 0, 0, 1, 0, 0, 1, 1]

VTREE = "c ((1 2) 3)\nvtree 5\nL 0 1\nL 2 2\nI 1 0 2\nL 4 3\nI 3 1 4\n"

FILES = {
    "c2d.nnf": """\
c not smooth
nnf 11 11 3
L 1
L -1
L 3
L -3
L 2
L -2
A 2 1 2
O 1 2 0 6
A 2 4 7
A 3 5 1 3
O 2 2 8 9
""",
    "d4.nnf": """\
o 1 0
o 2 0
t 3 0
2 3 1 0
2 3 -1 3 0
1 2 2 0
1 3 -2 -1 -3 0
""",
    "f.sdd": """\
c the primes are x1 x2, ~x1 x2, ~x1 ~x2 and x1 ~x2
sdd 13
L 2 0 1
L 3 2 2
L 4 0 -1
F 5
L 6 2 -2
T 7
L 11 4 3
L 12 4 -3
D 1 1 2 2 3 4 5
D 8 1 2 4 3 2 5
D 9 1 2 4 6 2 5
D 10 1 2 2 6 4 5
D 0 3 4 1 7 8 11 9 12 10 5
""",
    "f.cnf": """\
c three clauses
p cnf 3 3
-1 2 0
2 -3 0
1 -2 3 0
""",
    "f.bdd": """\
5 3
0 1 2
2 2 1 0
3 2 0 1
4 1 0 1
5 1 2 3
6 0 5 4
""",
    "f.dddmp": """\
.ver DDDMP-2.0
.mode A
.varinfo 0
.nnodes 5
.nvars 3
.nsuppvars 3
.ids 0 1 2
.permids 1 0 2
.nroots 1
.rootids 5
.nodes
1 T 1 0 0
2 2 2 1 -1
3 0 1 1 2
4 0 1 -1 -2
5 1 0 3 4
.end
""",
}
