% What is the least that must change for the entity to get another label?
% The optimal models are the minimum counterfactuals; world 1 is the candidate.

world(1).

% The entity, and the values that each feature F can take: value(F,I,V) has V at position I.
feature(age). own(age,0). positions(age,2).
feature(income). own(income,0). positions(income,2).
feature(area). own(area,1). positions(area,2).
orig(age,18).
orig(income,70).
orig(area,"harlem").
value(age,0,18).
value(age,1,25).
value(income,0,70).
value(income,1,80).
value(area,0,"brooklyn").
value(area,1,"harlem").

% In each world W, guess a position for each feature. from(W,F,I): it is I or later.
from(W,F,0) :- world(W), feature(F).
{ from(W,F,1..N-1) } :- world(W), positions(F,N).
:- from(W,F,I), I > 0, not from(W,F,I-1).
at(W,F,I) :- from(W,F,I), not from(W,F,I+1).

val(W,F,V) :- at(W,F,I), value(F,I,V).
changed(W,F) :- world(W), own(F,I), not at(W,F,I).

% The user's knowledge holds in every world.
% 1: :- changed(age).
broken(World,1) :- changed(World,age), world(World).
:- broken(_,_).

% The classifier's own rules.
seen(age,0,18).
seen(age,1,25).
seen(income,0,70).
seen(income,1,80).
seen(area,0,"brooklyn").
seen(area,1,"harlem").
model_val(W,F,V) :- at(W,F,I), seen(F,I,V).

% domain(age,(18;25)).
model_domain(age,(18;25)).
% domain(income,(70;80)).
model_domain(income,(70;80)).
% domain(area,("harlem";"brooklyn")).
model_domain(area,("harlem";"brooklyn")).
% label(granted) :- val(age,25).
model_label(World,granted) :- model_val(World,age,25), world(World).
% label(granted) :- val(income,80), val(area,"brooklyn").
model_label(World,granted) :- model_val(World,income,80), model_val(World,area,"brooklyn"), world(World).
% label(refused) :- not label(granted).
model_label(World,refused) :- not model_label(World,granted), world(World).

label(W,L) :- model_label(W,L).

own_label(refused).
own_label("refused").
flips(W) :- label(W,L), not own_label(L).
keeps(W) :- world(W), not flips(W).
basis(W,(F,I)) :- at(W,F,I).

% An entity with no label is a fault in the rules, and must come to light.
flips(W) :- world(W), not label(W,_).

% The label changes.
:- not flips(1).

% Change as little as possible.
cost(age,1).
cost(income,1).
cost(area,1).
:~ changed(1,F), cost(F,C). [C,F]

changed(F) :- changed(1,F).
val(F,V) :- val(1,F,V).

#show changed/1.
#show val/2.
