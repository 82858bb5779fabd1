% The repair program of some constraints (Bertossi 2011), for any facts over their tables.
% Run it beside the facts:  clingo --opt-mode=optN -n 0 THIS FACTS
% The optimal answer sets are the C-repairs. With --opt-mode=ignore, they are the S-repairs.
#defined deleted/1.
#defined r/2.
#defined s/1.

% Of the rows in a violation, one must go. Answer sets are minimal, so no more than needed do.
% :- s(X), r(X,Y), s(Y).
deleted(s(X)); deleted(r(X,Y)); deleted(s(Y)) :- s(X), r(X,Y), s(Y).

% Delete as little as possible.
:~ deleted(Row). [1,Row]

#show deleted/1.
