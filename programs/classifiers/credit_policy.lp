% What an applicant in modeldata::credit_data can and cannot change.

#const cut = 30.

% Records are frozen.
:- changed(records).

% Age only goes up.
:- val(age,A), orig(age,A0), A < A0.

% Seniority rises no faster than age.
:- val(seniority,S), orig(seniority,S0), val(age,A), orig(age,A0), S - S0 > A - A0.

% The amount goes down by at most `cut` percent.
:- val(amount,M), orig(amount,M0), 100 * M < (100 - cut) * M0.
