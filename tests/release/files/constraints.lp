% One of each notation. Each rules out rows that no other does.
# A comment of the other kind.
customers: zip -> city
orders: key(id)
orders[name] <= customers[name]
t1&GT(t1.amount,"500")
negative(I) :- cell(orders,R,amount,A), cell(orders,R,id,I), A < 0.
:- orders(I,_,_), negative(I).
