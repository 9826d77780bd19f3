"""Does some of Python's operations on whole columns, with NumPy.

A kernel takes an operation's arguments as columns, none of them `Coded`. It returns `None` if it
is not for such arguments. Otherwise it returns its result, and a mask of the rows for which it
can't vouch, or `None` in place of the mask. Python itself then does the operation for those rows.
"""

from collections.abc import Callable
from typing import Any

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.columns import Column, Constant

Result = tuple[Column, Vector | None] | None
Kernel = Callable[..., Result]


def constant(column: Column | None, kind: type) -> Any:
    """The column's one value if it is of exactly this type, or else `None`."""
    return column.value if isinstance(column, Constant) and column.kind is kind else None


def either(one: Vector | None, other: Vector | None) -> Vector | None:
    return other if one is None else one if other is None else one | other
