"""Plans, in the client, how several cores share one large compressed file.

A stream can be read only from its start. But most codecs are much faster than `map`, so a few tasks
can each decompress the file and throw away what comes before their own split. The splits count
decompressed bytes, of which the client has only an estimate. A poor one makes the tasks uneven, but
loses nothing, because the last task reads on to the real end, where it also meets any checksum.

bzip2 is too slow for that. Its one task decompresses it in threads.
"""

from dataclasses import replace

from happy.formats import auto, compression, content
from happy.formats.reading import InputFile
from happy.formats.table import FORMATS

# N tasks together decompress the file (N + 1) / 2 times, so there must be a limit to N.
MOST_TASKS = 4
MOST_ASKED_TASKS = 16  # with `maptasks`
_MOST_THREADS = 8
_LEAST_STORED_BYTES = 1 << 20  # for each task or core


def shared(file: InputFile, tasks: int, cores: int) -> tuple[InputFile, list[int]]:
    """The compressed file as up to so many tasks or cores are to read it, and where to cut it."""
    codec, most = compression.by_suffix(file.path), file.size // _LEAST_STORED_BYTES
    tasks, cores = min(tasks, most), min(cores, most)
    if codec and codec.name == "bzip2" and cores > 1:
        # More threads than cores would evict each other's tables from the cache.
        return replace(file, threads=min(cores, _MOST_THREADS)), []
    if not codec or codec.is_slow or tasks < 2 or not file.settings.ascii_line_ends:
        return file, []
    if not FORMATS[auto.choose(file)].can_skip or not (size := content.estimated_size(file)):
        return file, []
    return replace(file, content_size=size), [size * n // tasks for n in range(1, tasks)]
