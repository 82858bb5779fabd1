% Which rows must go for an answer to disappear?
% Input: in_witness(W,R): row R takes part in witness(W), a derivation of the answer.
#defined witness/1. #defined in_witness/2.
witness(0).
witness(1).
witness(2).
in_witness(0,0).
in_witness(1,1). in_witness(1,2).
in_witness(2,3). in_witness(2,4). in_witness(2,5).

% Guess the deletions.
deletable(R) :- in_witness(_,R).
{ deleted(R) } :- deletable(R).

% No derivation survives.
:- witness(W), not deleted(R) : in_witness(W,R).

% Delete as little as possible.
:~ deleted(R). [1,R]

% name(R,T,P): row R is at position P of table T. Rules of your own can read deleted(T,P).
name(0,"edge",0).  % edge  c1=a c2=b
name(1,"edge",1).  % edge  c1=a c2=c
name(2,"edge",2).  % edge  c1=c c2=b
name(3,"edge",3).  % edge  c1=a c2=d
name(4,"edge",4).  % edge  c1=d c2=e
name(5,"edge",5).  % edge  c1=e c2=b
deleted(T,P) :- deleted(R), name(R,T,P).

#show deleted/2.
