customers: zip -> *
t1&t2&EQ(t1.id,t2.id)&IQ(t1.amount,t2.amount)
