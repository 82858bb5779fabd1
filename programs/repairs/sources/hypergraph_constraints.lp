% Three violating sets, with four subset repairs.
:- b(X), e(X).
:- b(X), c(X), d(X).
:- a(X), c(X).
