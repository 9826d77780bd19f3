"""`task.collect`, and all that lies between it and the sorter.

pair_buffer      gathers pairs into columns, with a `collect` that is generated for their shapes
shapes           says what a shape is, and how each is recognised and stored
shuffle_buffer   turns those columns into unsorted batches
"""
