% Which rows must go for the constraints to hold? For a cell repair, read "cell" for "row".
% The optimal models are the repairs of least weight.

% part(C,R): row R is part of claim C.
% denied(C): the claim is a violation of a denial.
part(0,0).
part(0,2).
part(1,0).
part(1,3).
denied(0).
denied(1).

% weight(R,W): row R may be deleted, at the cost W.
#defined weight/2.
weight(0,1).
weight(2,1).
weight(3,1).

% Guess the deletions.
{ deleted(R) } :- weight(R,_).

% A claim stands while all its rows are kept.
stands(C) :- part(C,_), not deleted(R) : part(C,R).
:- denied(C), stands(C).

% name(R,T,P): row R is in table T at position P.
#defined name/3.
name(0,"p",0).  % c1=a
name(2,"q",0).  % c1=a
name(3,"r",0).  % c1=a
deleted(T,P) :- deleted(R), name(R,T,P).

% Delete as little as possible.
:~ deleted(R), weight(R,W). [W,R]

#show deleted/2.

