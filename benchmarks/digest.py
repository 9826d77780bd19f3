"""What an output holds, whatever its order and however it is cut into parts.

A digest is the number of records and the sum of their checksums. It is the same in every process,
so a recorded one can be compared with a later run's.
"""

from pathlib import Path

from isal.isal_zlib import crc32
from msgspec.msgpack import encode

import happy


class Unsorted(Exception):
    pass


def of_lines(folder: Path, ordered: bool = False) -> tuple[int, int]:
    """With `ordered`, the lines must also ascend through the parts in name order."""
    count = total = 0
    last = b""
    for part in sorted(folder.glob("[!_.]*")):
        with open(part, "rb", 1 << 18) as file:
            while lines := file.readlines(1 << 18):  # few enough to stay in the processor's cache
                if ordered and (lines[0] < last or lines != sorted(lines)):
                    raise Unsorted(f"{part.name} is out of order")
                count, total, last = count + len(lines), total + sum(map(crc32, lines)), lines[-1]
    return count, total


def of_records(folder: Path, format: str) -> tuple[int, int]:
    """For outputs whose bytes may rightly differ, through quoting or compression."""
    count = total = 0
    for pair in happy.read(folder.as_uri(), format):
        count += 1
        total += crc32(encode(pair))
    return count, total
