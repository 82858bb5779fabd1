% Which rows must go for the constraints to hold? For a cell repair, read "cell" for "row".
% The models are the repairs: the maximal consistent subsets.

% part(C,R): row R is part of claim C.
% denied(C): the claim is a violation of a denial.
part(0,0).
part(0,1).
part(1,0).
part(1,2).
part(1,3).
part(2,2).
part(2,4).
denied(0).
denied(1).
denied(2).

% weight(R,W): row R may be deleted, at the cost W.
#defined weight/2.
weight(0,1).
weight(1,1).
weight(2,1).
weight(3,1).
weight(4,1).

% Guess the deletions.
{ deleted(R) } :- weight(R,_).

% A claim stands while all its rows are kept.
stands(C) :- part(C,_), not deleted(R) : part(C,R).
:- denied(C), stands(C).

% name(R,T,P): row R is in table T at position P.
#defined name/3.
name(0,"b",0).  % c1=1
name(1,"e",0).  % c1=1
name(2,"c",0).  % c1=1
name(3,"d",0).  % c1=1
name(4,"a",0).  % c1=1
deleted(T,P) :- deleted(R), name(R,T,P).

% A deleted row is blocked if its return would complete a claim that cannot stand.
completes(R,C) :- part(C,R), deleted(R), not deleted(S) : part(C,S), S != R.
blocked(R) :- completes(R,C), denied(C).

% No deleted row could return by itself.
:- weight(R,_), deleted(R), not blocked(R).


#show deleted/2.

