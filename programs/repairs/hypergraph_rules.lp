% The repair program of some constraints (Bertossi 2011), for any facts over their tables.
% Run it beside the facts:  clingo --opt-mode=optN -n 0 THIS FACTS
% The optimal answer sets are the C-repairs. With --opt-mode=ignore, they are the S-repairs.
#defined deleted/1.
#defined a/1.
#defined b/1.
#defined c/1.
#defined d/1.
#defined e/1.

% Of the rows in a violation, one must go. Answer sets are minimal, so no more than needed do.
% :- b(X), e(X).
deleted(b(X)); deleted(e(X)) :- b(X), e(X).
% :- b(X), c(X), d(X).
deleted(b(X)); deleted(c(X)); deleted(d(X)) :- b(X), c(X), d(X).
% :- a(X), c(X).
deleted(a(X)); deleted(c(X)) :- a(X), c(X).

% Delete as little as possible.
:~ deleted(Row). [1,Row]

#show deleted/1.
