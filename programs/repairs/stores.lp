% Which rows must go for the constraints to hold? For a cell repair, read "cell" for "row".
% The models are the repairs: the maximal consistent subsets.

% part(C,R): row R is part of claim C.
% denied(C): the claim is a violation of a denial.
part(0,0).
part(0,4).
part(0,6).
part(0,7).
part(1,4).
part(1,10).
part(1,11).
denied(0).
denied(1).

% weight(R,W): row R may be deleted, at the cost W.
#defined weight/2.
weight(0,1).
weight(4,1).
weight(6,1).
weight(7,1).
weight(10,1).
weight(11,1).

% Guess the deletions.
{ deleted(R) } :- weight(R,_).

% A claim stands while all its rows are kept.
stands(C) :- part(C,_), not deleted(R) : part(C,R).
:- denied(C), stands(C).

% name(R,T,P,C): cell R is in table T, at position P and in column C.
#defined name/4.
name(0,"s",0,"c1").  % c1=a4
name(4,"s",2,"c1").  % c1=a3
name(6,"r",0,"c1").  % c1=a4 c2=a3
name(7,"r",0,"c2").  % c1=a4 c2=a3
name(10,"r",2,"c1").  % c1=a3 c2=a3
name(11,"r",2,"c2").  % c1=a3 c2=a3
nulled(T,P,C) :- deleted(R), name(R,T,P,C).
deleted(T,P) :- nulled(T,P,_).

% A deleted row is blocked if its return would complete a claim that cannot stand.
completes(R,C) :- part(C,R), deleted(R), not deleted(S) : part(C,S), S != R.
blocked(R) :- completes(R,C), denied(C).

% No deleted row could return by itself.
:- weight(R,_), deleted(R), not blocked(R).


#show nulled/3.

