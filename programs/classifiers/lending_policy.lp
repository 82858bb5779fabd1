% What a borrower in modeldata::lending_club can change, and in which direction.

lower(funded_amnt; revol_util; all_util; inq_last_6mths; inq_last_12m; total_bal_il).
higher(annual_inc).

decimals(revol_util,1).
decimals(annual_inc,2).

% Apart from these, only the term can change.
:- changed(F), not lower(F), not higher(F), F != term.

down(F) :- val(F,V), orig(F,O), V < O, higher(F).
up(F) :- val(F,V), orig(F,O), V > O, lower(F).
:- down(F).
:- up(F).
