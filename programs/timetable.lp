% A timetable that cannot be made. Which of its facts are at fault?
course(algebra; biology; chemistry; drawing).
teaches(ada,algebra). teaches(ada,biology). teaches(ben,chemistry). teaches(ben,drawing).
away(ada,2). away(ben,1). away(ada,3).

% Each course gets one of three hours, in which its teacher is there and has no other course.
{ at(C,1..3) } = 1 :- course(C).
:- at(C,H), teaches(T,C), away(T,H).
:- at(C,H), at(D,H), teaches(T,C), teaches(T,D), C < D.
