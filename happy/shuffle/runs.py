"""Writes and reads runs.

A run is a frame for each block. A frame is its length, and then a compressed Arrow stream. Each has
its own schema, because the types of keys and values may change from one block to the next.
"""

import errno
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from happy.columns import arrays
from happy.errors import file_error
from happy.shuffle.block import SortedBlock
from happy.shuffle.layout import Run, Segment
from happy.shuffle.sampling import Sampler
from happy.storage import Location

LENGTH_BYTES = 8
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def write_frame(stream: BinaryIO, batch: pa.RecordBatch) -> int:
    """Append one frame, and return its size in bytes."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_WRITE_OPTIONS) as writer:
        writer.write_batch(batch)
    frame = sink.getvalue()
    stream.write(len(frame).to_bytes(LENGTH_BYTES))
    stream.write(frame)
    return LENGTH_BYTES + len(frame)


def read_frame(stream: BinaryIO, file: Location) -> pa.RecordBatch:
    length = int.from_bytes(stream.read(LENGTH_BYTES))
    frame = stream.read(length)
    if not frame or len(frame) < length:
        raise file_error(errno.EIO, file, f"The scratch file {file} has been cut short.")
    return pa.ipc.open_stream(pa.py_buffer(frame), options=_READ_OPTIONS).read_next_batch()


def write_run(
    file: Location,
    blocks: Iterable[tuple[int, SortedBlock]],
    partitions: int = 1,
    sampler: Sampler | None = None,
) -> Run:
    """Write sorted blocks, each of which comes after its partition's number."""
    sizes, largest = [0] * partitions, [0] * partitions
    with file.create() as stream:
        for partition, block in blocks:
            if sampler:
                sampler.add(block, stream.tell())
            sizes[partition] += write_frame(stream, block.to_arrow())
            largest[partition] = max(largest[partition], block.nbytes)
    offsets = arrays.offsets_for(np.array(sizes)).tolist()
    if not sampler:
        return Run(file, offsets, largest)
    return Run(file, offsets, largest, sampler.index(offsets[-1]), sampler.samples)


def read_segment(segment: Segment) -> Iterator[tuple[SortedBlock, int]]:
    """Yield a segment's blocks, none of them empty, each with the bytes that are left to read."""
    position = segment.start
    while position < segment.end:
        # The file is opened for each block, so that even a wide merge needs only one descriptor.
        with segment.file.open() as stream:
            stream.seek(position)
            block = SortedBlock.from_arrow(read_frame(stream, segment.file))
            position = stream.tell()
        if segment.low is not None and segment.high is not None:
            start, end = (
                bisect_left(range(len(block)), bound, key=block.sort_key)
                for bound in (segment.low, segment.high)
            )
            block = block.slice(start, end)
        if len(block):
            yield block, segment.end - position
