% The repair program of some constraints (Bertossi 2011), for any facts over their tables.
% Run it beside the facts:  clingo --opt-mode=optN -n 0 THIS FACTS
% The optimal answer sets are the C-repairs. With --opt-mode=ignore, they are the S-repairs.
#defined deleted/1.
#defined p/1.
#defined q/2.
#defined r/2.

% Of the rows in a violation, one must go. Answer sets are minimal, so no more than needed do.
% :- p(X), q(X,_).
deleted(p(X)); deleted(q(X,C2)) :- p(X), q(X,C2).
% :- p(X), r(X,_).
deleted(p(X)); deleted(r(X,C2)) :- p(X), r(X,C2).

% Delete as little as possible.
:~ deleted(Row). [1,Row]

#show deleted/1.
