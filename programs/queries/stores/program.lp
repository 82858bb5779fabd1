% Which rows must go for an answer to disappear?
% Input: in_witness(W,R): row R takes part in witness(W), a derivation of the answer.
#defined witness/1. #defined in_witness/2.
witness(0).
witness(1).
in_witness(0,2). in_witness(0,5).
in_witness(1,0). in_witness(1,2). in_witness(1,3).

% Guess the deletions.
deletable(R) :- in_witness(_,R).
{ deleted(R) } :- deletable(R).

% No derivation survives.
:- witness(W), not deleted(R) : in_witness(W,R).

% Delete as little as possible.
:~ deleted(R). [1,R]

% name(R,T,P): row R is at position P of table T. Rules of your own can read deleted(T,P).
name(0,"s",0).  % s  c1=a4
name(2,"s",2).  % s  c1=a3
name(3,"r",0).  % r  c1=a4 c2=a3
name(5,"r",2).  % r  c1=a3 c2=a3
deleted(T,P) :- deleted(R), name(R,T,P).

#show deleted/2.
