"""How a key, a value or a cell is spelled as text."""

import datetime
import decimal
import math
from typing import Any

from happy import json
from happy.errors import DataError, brief

_CONTAINERS = frozenset({tuple, list, dict})


def as_text(field: Any) -> str:
    """A key or value as the text format writes it."""
    if type(field) in _CONTAINERS:
        return json.encode_utf8(field, json.spell_nan).decode()
    if isinstance(field, str):
        return str.__str__(field)
    if isinstance(field, float) and math.isfinite(field):
        return float.__repr__(field)
    if isinstance(field, datetime.date | datetime.time):
        return field.isoformat()
    if isinstance(field, decimal.Decimal):
        # A number with a huge exponent would fill the memory if it were written out in full.
        return format(field, "f") if abs(field.adjusted()) < 1000 else str(field)
    if type(field) is int and field.bit_length() <= 64:
        return str(field)
    if isinstance(field, bytes | bytearray | memoryview):
        raise unwritable(field, "it is bytes")
    if type(field).__module__ == "numpy" and getattr(field, "ndim", None) == 0:
        if field.dtype.kind == "m":  # Its `item` may be a bare count of nanoseconds.
            raise DataError(f"{brief(field)} can't be written as text. Convert it to a number.")
        return str(field) if field.dtype.kind == "M" else as_text(field.item())
    # What JSON makes a string of, such as a UUID, needs no quotes when it stands alone.
    text = json.encode_utf8(field, json.spell_nan).decode()
    return str(json.decode(text)) if text.startswith('"') else text


def unwritable(field: object, reason: str) -> DataError:
    return DataError(
        f"{brief(field)} can't be written as text, because {reason} and would not read back the "
        'same. Use outputformat "jsonl" or "sequence".'
    )
