% Which rows must go for an answer to disappear?
% Input: in_witness(W,R): row R takes part in witness(W), a derivation of the answer.
#defined witness/1. #defined in_witness/2.
witness(0).
witness(1).
in_witness(0,4).
in_witness(1,0).

% Guess the deletions.
deletable(R) :- in_witness(_,R).
{ deleted(R) } :- deletable(R).

% No derivation survives.
:- witness(W), not deleted(R) : in_witness(W,R).

world(after).
gone(after,R) :- deleted(R).

% The constraints must hold throughout, so rows outside the lineage may have to go too.
deletable(0).
deletable(4).
deletable(5).
#defined exogenous/1. #defined gone/2.

:- deleted(R), exogenous(R).

% part(C,R): row R is part of claim C.
% needs(C,G), offers(C,G): it is on either side of an inclusion, with the key G.
#defined offers/2.
part(0,5).
part(3,0).
part(6,4).
needs(0,0).
offers(3,0).
offers(6,0).

% In the world before the cause is deleted:
before_deleted(R) :- gone(before,R).

% A claim stands while all its rows are kept.
before_stands(C) :- part(C,_), not before_deleted(R) : part(C,R).

% Each key that is needed is on offer.
before_offered(G) :- offers(C,G), before_stands(C).
:- needs(C,G), before_stands(C), not before_offered(G).

% In the world after the cause is deleted:
after_deleted(R) :- gone(after,R).

% A claim stands while all its rows are kept.
after_stands(C) :- part(C,_), not after_deleted(R) : part(C,R).

% Each key that is needed is on offer.
after_offered(G) :- offers(C,G), after_stands(C).
:- needs(C,G), after_stands(C), not after_offered(G).



% Delete as little as possible.
:~ deleted(R). [1,R]

% name(R,T,P): row R is at position P of table T. Rules of your own can read deleted(T,P).
name(0,"course",0).  % course  c1=com08 c2=john c3=computing
name(4,"course",4).  % course  c1=com01 c2=john c3=computing
name(5,"dep",0).  % dep  c1=computing c2=john
deleted(T,P) :- deleted(R), name(R,T,P).

#show deleted/2.
