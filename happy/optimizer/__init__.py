"""Runs less of a job's Python, where that can't change the result.

Nothing here replaces `map`. The method runs as it was written, and its `records` are short of those
whose pairs have been worked out on columns. So any record that is in doubt, or would raise, simply
goes through the user's own loop.

    analysis/     reads the source, and decides what may be done. It loads neither NumPy nor Arrow.
    mapping       chooses, for each batch, between columns and Python
    batches       runs one batch, and checks a task's first records against Python
    inputs        makes columns of a batch (columns.py, building.py)
    statements    evaluates the body of the loop over those, with expressions, calls and scopes
    operations    applies one function to columns: by a guarded kernel (kernels/), or else by Python
    emitting      puts the pairs among those that the user's own code collects
    folding       replaces a key's values with fewer that `reduce` can't tell from them
    weighting     lets a counting loop in `reduce` take a run of equal values in one step
"""
