"""The shuffle, which brings each key's values together, in the order of the keys.

Python code touches a pair once, in `collect`. From there on pairs move as Arrow columns, and each
key has *sort bytes*, whose plain order is the order of the keys. Sorting and merging compare only
those bytes, and know nothing of what they mean.

In a map task:
    collect/       turns pairs into columns, and columns into unsorted batches (unsorted.py)
    keys           says what may be a key, and key_encoding gives a key its sort bytes
    sorter         holds batches until memory is full, and then spills them
    sorting        partitions and sorts a spill, with the help of repeats and radix
    runs           writes the spill's sorted blocks (block.py) to a file, which is called a run

In the client, which must not load Arrow:
    layout         describes runs, and the segment of each that a reducer needs
    ranges         chooses the segments by key range, for a total order
    packed         does the work of both for runs in shared storage, with a file for each map

In a reduce task:
    merge          merges segments into one stream of sorted blocks
    groups         turns blocks into (key, values), for `reduce`
    sides          turns blocks into (key, (left values, right values)), for a join

local_shuffle puts the steps together for use within one task.
"""
