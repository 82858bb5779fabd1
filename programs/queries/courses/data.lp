dep(computing,john). dep(philosophy,patrick). dep(math,kevin).
course(com08,john,computing). course(math01,kevin,math). course(hist02,patrick,philosophy).
course(math08,eli,math). course(com01,john,computing).
