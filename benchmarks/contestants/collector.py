"""The garbage collector's setting in Happy's tasks, for every Python process of a rival."""

import gc

ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def relax():
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
