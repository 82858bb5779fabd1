% Which feature changes the label after the fewest changes to the others?
% The optimal models are the most responsible features, each with its smallest contingencies.
% x-Resp is 1/(1 + cost). To score one feature, such as age, run with `-c _cause=age`.
% World 1 is the entity under the contingency; in world 2 the cause changes as well.

world(1..2).

% The entity, and the values that each feature F can take: value(F,I,V) has V at position I.
feature(outlook). own(outlook,2). positions(outlook,3).
feature(humidity). own(humidity,1). positions(humidity,2).
feature(wind). own(wind,1). positions(wind,2).
orig(outlook,"sunny").
orig(humidity,"normal").
orig(wind,"weak").
value(outlook,0,"overcast").
value(outlook,1,"rain").
value(outlook,2,"sunny").
value(humidity,0,"high").
value(humidity,1,"normal").
value(wind,0,"strong").
value(wind,1,"weak").

% In each world W, guess a position for each feature. from(W,F,I): it is I or later.
from(W,F,0) :- world(W), feature(F).
{ from(W,F,1..N-1) } :- world(W), positions(F,N).
:- from(W,F,I), I > 0, not from(W,F,I-1).
at(W,F,I) :- from(W,F,I), not from(W,F,I+1).

val(W,F,V) :- at(W,F,I), value(F,I,V).
changed(W,F) :- world(W), own(F,I), not at(W,F,I).

% The classifier's own rules.
seen(outlook,0,"overcast").
seen(outlook,1,"rain").
seen(outlook,2,"sunny").
seen(humidity,0,"high").
seen(humidity,1,"normal").
seen(wind,0,"strong").
seen(wind,1,"weak").
model_val(W,F,V) :- at(W,F,I), seen(F,I,V).

% domain(outlook,("sunny";"overcast";"rain")).
model_domain(outlook,("sunny";"overcast";"rain")).
% domain(humidity,("normal";"high")).
model_domain(humidity,("normal";"high")).
% domain(wind,("weak";"strong")).
model_domain(wind,("weak";"strong")).
% label(yes) :- val(outlook,"overcast").
model_label(World,yes) :- model_val(World,outlook,"overcast"), world(World).
% label(yes) :- val(outlook,"sunny"), val(humidity,"normal").
model_label(World,yes) :- model_val(World,outlook,"sunny"), model_val(World,humidity,"normal"), world(World).
% label(yes) :- val(outlook,"rain"), val(wind,"weak").
model_label(World,yes) :- model_val(World,outlook,"rain"), model_val(World,wind,"weak"), world(World).
% label(no) :- not label(yes).
model_label(World,no) :- not model_label(World,yes), world(World).

label(W,L) :- model_label(W,L).

own_label(yes).
own_label("yes").
flips(W) :- label(W,L), not own_label(L).
keeps(W) :- world(W), not flips(W).
basis(W,(F,I)) :- at(W,F,I).

% An entity with no label is a fault in the rules, and must come to light.
flips(W) :- world(W), not label(W,_).

% Guess the cause. The two worlds differ in it, and in nothing else.
{ cause(F) : feature(F) } = 1.
:- feature(_cause), not cause(_cause).
:- cause(F), changed(1,F).
:- cause(F), not changed(2,F).
:- from(W,F,I), not from(3-W,F,I), not cause(F).

% The contingency keeps the label, and then the cause changes it.
:- not keeps(1).
:- not flips(2).

% Change as few other features as possible.
:~ changed(1,F). [1,F]

changed(F) :- changed(1,F).
val(F,V) :- val(1,F,V).

#show cause/1.
#show changed/1.
#show val/2.
