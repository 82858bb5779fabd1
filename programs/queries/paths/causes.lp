% The causes of an answer (Bertossi and Salimi 2017), for any facts over the query's tables.
% Run it beside the facts:  clingo --opt-mode=optN -n 0 THIS FACTS
% Each optimal answer set shows a most responsible cause with a smallest contingency set.
% Its responsibility is 1/(1 + cost). To score another row, add `:- not cause(ROW).`
#defined edge/2.

% Guess a cause, and a contingency set of other rows.
row(edge(C1,C2)) :- edge(C1,C2).
#defined row/1.
{ cause(Row) : row(Row) } = 1.
{ deleted(Row) } :- row(Row), not cause(Row).

% One world lacks the contingency set, and the other lacks the cause as well.
world(before; after).
gone(World,Row) :- world(World), deleted(Row).
gone(after,Row) :- cause(Row).
holds(World,edge(C1,C2)) :- world(World), edge(C1,C2), not gone(World,edge(C1,C2)).

% The query, in each world.
holds(World,reach(Y)) :- holds(World,edge(a,Y)).
holds(World,reach(Z)) :- holds(World,reach(Y)), holds(World,edge(Y,Z)).
holds(World,answer) :- holds(World,reach(b)).

% The answer survives the contingency set, but not the loss of the cause.
returned(World) :- holds(World,answer).
:- not returned(before).
:- returned(after).

% Keep the contingency set as small as possible.
:~ deleted(Row). [1,Row]

#show cause/1.
#show deleted/1.
