"""Many small cases in each call, every one against brute force.

A call has a fixed cost, so this is how a long run reaches 100,000 cases. It also tests that the
cases of one call do not disturb each other.
"""

CASES = 50
