% Which rows must go for the constraints to hold? For a cell repair, read "cell" for "row".
% The models are the repairs: the maximal consistent subsets.

% part(C,R): row R is part of claim C. A claim is one of
%   denied(C): a violation of a denial;
%   class(C,G,K): in group G of a functional dependency, with the value K;
%   needs(C,G) or offers(C,G): on either side of an inclusion, with the key G.
#defined part/2. #defined denied/1. #defined class/3. #defined needs/2. #defined offers/2.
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

% Each group keeps at most one value.
value(G,K) :- class(C,G,K), stands(C).
:- class(_,G,_), 2 { value(G,K) }.

% Each key that is needed is on offer.
offered(G) :- offers(C,G), stands(C).
:- needs(C,G), stands(C), not offered(G).


% No deleted row could return by itself: it would complete a claim that cannot stand.
completes(R,C) :- part(C,R), deleted(R), not deleted(S) : part(C,S), S != R.
taken(G) :- value(G,_).
blocked(R) :- completes(R,C), denied(C).
blocked(R) :- completes(R,C), class(C,G,K), taken(G), not value(G,K).
blocked(R) :- completes(R,C), needs(C,G), not offered(G).
:- weight(R,_), deleted(R), not blocked(R).


% twin(R,U): row R has the conflicts of row U and shares its fate; U carries the weight of both.
#defined twin/2.

deleted(R) :- twin(R,U), deleted(U).

% name(R,…): where row R is in the tables.
name(0,"b",0).
name(1,"e",0).
name(2,"c",0).
name(3,"d",0).
name(4,"a",0).
#show.
#defined name/3.
#show deleted(T,P) : deleted(R), name(R,T,P).

