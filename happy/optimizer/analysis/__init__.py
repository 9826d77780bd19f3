"""What can be learned from a job's source.

source       finds a function's syntax tree, and proves that it is that of the running code
flow         says which names a block reads before it has set them
loop         finds the loop over `records`, and checks that no variable outlives a record
purity       lists the functions and values that can do nothing but give a result
patterns     reads a regular expression as a sequence of steps
screening    checks that no record can change what a later one sees
folds        finds whether `reduce` needs no more of its values than their sum, count or extremes
"""
