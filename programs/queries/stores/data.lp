% s(X): X is a store. r(X,Y): X receives goods from Y.
r(a4,a3). r(a2,a1). r(a3,a3).
s(a4). s(a2). s(a3).
