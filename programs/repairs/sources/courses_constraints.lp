% A department's teacher gives a course there.
dep[c1, c2] <= course[c3, c2]
