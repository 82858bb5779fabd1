% Which rows must go for an answer to disappear?
% Input: in_witness(W,R): row R takes part in witness(W), a derivation of the answer.
#defined witness/1. #defined in_witness/2.
witness(0).
witness(1).
in_witness(0,0). in_witness(0,7).
in_witness(1,0). in_witness(1,3).

% Guess the deletions.
deletable(R) :- in_witness(_,R).
{ deleted(R) } :- deletable(R).

% No derivation survives.
:- witness(W), not deleted(R) : in_witness(W,R).

% Delete as little as possible.
:~ deleted(R). [1,R]

% name(R,T,P): row R is at position P of table T. Rules of your own can read deleted(T,P).
name(0,"dep",0).  % dep  c1=computing c2=john
name(3,"course",0).  % course  c1=com08 c2=john c3=computing
name(7,"course",4).  % course  c1=com01 c2=john c3=computing
deleted(T,P) :- deleted(R), name(R,T,P).

#show deleted/2.
