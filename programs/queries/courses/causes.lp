% The causes of an answer (Bertossi and Salimi 2017), for any facts over the query's tables.
% Run it beside the facts:  clingo --opt-mode=optN -n 0 THIS FACTS
% Each optimal answer set shows a most responsible cause with a smallest contingency set.
% Its responsibility is 1/(1 + cost). To score another row, add `:- not cause(ROW).`
#defined course/3.
#defined dep/2.

% The repairs of "the query does not return the answer": each witness loses a row.
#defined removed/1.
removed(dep(Y,john)); removed(course(C1,john,Y)) :- dep(Y,john), course(C1,john,Y).

% Each row that a repair removes is a cause, and the others are its contingency set.
{ cause(Row) : removed(Row) } = 1.
deleted(Row) :- removed(Row), not cause(Row).

% Keep the contingency set as small as possible.
:~ deleted(Row). [1,Row]

#show cause/1.
#show deleted/1.
