% Which rows must go for the constraints to hold? For a cell repair, read "cell" for "row".
% The optimal models are the repairs of least weight.

% part(C,R): row R is part of claim C. A claim is one of
%   denied(C): a violation of a denial;
%   class(C,G,K): in group G of a functional dependency, with the value K;
%   needs(C,G) or offers(C,G): on either side of an inclusion, with the key G.
#defined part/2. #defined denied/1. #defined class/3. #defined needs/2. #defined offers/2.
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

% Each group keeps at most one value.
value(G,K) :- class(C,G,K), stands(C).
:- class(_,G,_), 2 { value(G,K) }.

% Each key that is needed is on offer.
offered(G) :- offers(C,G), stands(C).
:- needs(C,G), stands(C), not offered(G).


% Delete as little as possible.
:~ deleted(R), weight(R,W). [W,R]

% twin(R,U): row R has the conflicts of row U and shares its fate; U carries the weight of both.
#defined twin/2.

deleted(R) :- twin(R,U), deleted(U).

% name(R,…): where row R is in the tables.
name(0,"p",0).
name(2,"q",0).
name(3,"r",0).
#show.
#defined name/3.
#show deleted(T,P) : deleted(R), name(R,T,P).

