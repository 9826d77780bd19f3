"""How much the readers and writers handle at once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """The sizes of blocks and buffers. They affect speed and memory, but never the records.

    Tests shrink them, so that a small file has many boundaries.
    """

    block_bytes: int = 1 << 18  # read or written at once, where each record is a Python object
    arrow_block_bytes: int = 16 << 20  # read at once for `mapbatch`
    block_records: int = 1 << 16  # the most in a batch, however well they were compressed
    window_bytes: int = 1 << 14  # how far back to look first for the end of a CSV record
    sample_lines: int = 100  # how many JSON lines give the first guess at the columns' types
    table_bytes: int = 1 << 20  # the rows that a writer holds before it turns them into columns
    row_group_bytes: int = 16 << 20  # a Parquet row group, as it is written
    whole_group_bytes: int = 128 << 20  # the largest Parquet row group that is read in one piece

    @property
    def batch_bytes(self) -> int:
        """How much is read for one batch of records. The optimizer has a fixed cost for each."""
        return 4 * self.block_bytes


DEFAULT_SIZES = Sizes()
