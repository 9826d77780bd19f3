"""Runs mrjob's scripts unchanged. mrjob parses their arguments, and defines steps and protocols.

`command` puts `runner` in the place of mrjob's own runners, and that makes a job of each step.
`lines` can run any step, on encoded lines as mrjob does. `pairs` runs the usual ones more quickly,
on Python values. What both need is in `step` and `taskio`.
"""

# What tasks import, in this order.
TASK_MODULES = tuple(f"{__name__}.{name}" for name in ("loading", "lines", "pairs", "taskio"))
