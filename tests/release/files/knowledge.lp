% Every atom that rules can read, and every declaration.
#const oldest = 50.
decimals(rate,1).
domain(rate,R-5..R+5) :- orig(rate,R).
step(income,15).
cost(area,3).
:- val(age,A), orig(age,A0), A < A0.
:- val(age,A), A > oldest.
:- changed(area), not changed("rate").
:- 4 { changed(F) }.
