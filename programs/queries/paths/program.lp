% Which rows must go for an answer to disappear?
% The lineage, in each world(W), which lacks the rows gone(W,R).
% Input: row(N,R): node N says that row R is present.
%        all(N), any(N), none(N): gates over the nodes input(N,M).
%        at_least(N,B): the weights K of the true weighs(N,M,K) add up to B or more.
#defined row/2. #defined all/1. #defined any/1. #defined none/1. #defined input/2.
#defined at_least/2. #defined weighs/3. #defined gone/2.
row(6,0).
row(7,1).
row(9,2).
row(8,3).
row(10,4).
row(11,5).
all(1).
all(12).
all(13).
all(14).
any(0).
any(2).
any(3).
any(4).
any(5).
input(2,6).
input(2,12).
input(2,14).
input(3,7).
input(4,8).
input(5,13).
input(12,3).
input(12,9).
input(13,4).
input(13,10).
input(14,5).
input(14,11).

holds(W,N) :- world(W), row(N,R), not gone(W,R).
holds(W,N) :- world(W), all(N), holds(W,M) : input(N,M).
holds(W,N) :- any(N), input(N,M), holds(W,M).
holds(W,N) :- world(W), none(N), input(N,M), not holds(W,M).
holds(W,N) :- world(W), at_least(N,B),
              #sum { K,M : weighs(N,M,K), K > 0, holds(W,M);
                    -K,M : weighs(N,M,K), K < 0, not holds(W,M) } >= B.

% Guess the deletions.
deletable(R) :- row(_,R).
{ deleted(R) } :- deletable(R).

% What is left does not return the answer.
world(after).
gone(after,R) :- deleted(R).
returned :- holds(after,(2)).
:- returned.

% Delete as little as possible.
:~ deleted(R). [1,R]

% name(R,T,P): row R is at position P of table T. Rules of your own can read deleted(T,P).
name(0,"edge",0).
name(1,"edge",1).
name(2,"edge",2).
name(3,"edge",3).
name(4,"edge",4).
name(5,"edge",5).
deleted(T,P) :- deleted(R), name(R,T,P).

#show deleted/2.
