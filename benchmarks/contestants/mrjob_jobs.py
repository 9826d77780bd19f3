"""The jobs on mrjob: mrjob_jobs.py JOB INPUT OUTPUT --runner=NAME [OPTION...]"""

import os
import pickle
import sys
from base64 import b64decode, b64encode
from collections import Counter
from functools import reduce
from glob import glob

import collector
import logic
from folds import FOLDS
from loops import LOOPS, steps_of
from mrjob.job import MRJob
from mrjob.protocol import RawValueProtocol, TextProtocol
from mrjob.step import MRStep

NAME = os.environ.get("BENCHMARK_JOB") or sys.argv[1]
LINES_AT_ONCE = 10_000


class CombinedWords(MRJob):
    """The usual way to write it, for YARN."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol  # quicker than the default, JSON

    def mapper(self, _, line):
        for word in line.split():
            yield word, "1"

    def reducer(self, key, counts):
        yield key, str(sum(map(int, counts)))

    def combiner(self, key, counts):
        return self.reducer(key, counts)


class Count(MRJob):
    """Each mapper counts its whole split in memory, which is much quicker than a combiner."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol
    reducer = CombinedWords.reducer

    def mapper_init(self):
        self.counts, self.lines = Counter(), []

    def mapper(self, _, line):
        self.lines.append(line)
        if len(self.lines) == LINES_AT_ONCE:
            self.count()

    def count(self):
        self.counts.update(COUNTED[NAME](self.lines))
        self.lines.clear()

    def mapper_final(self):
        self.count()
        return ((key, str(count)) for key, count in self.counts.items())


def packed(key, total):
    """JSON would lose the types, and equal keys need not have equal pickles."""
    return repr(key), b64encode(pickle.dumps((key, total))).decode()


def unpacked(text):
    return pickle.loads(b64decode(text))


class Folding(MRJob):
    """Each mapper folds its whole split in memory."""

    INTERNAL_PROTOCOL, OUTPUT_PROTOCOL = TextProtocol, RawValueProtocol

    def steps(self):
        folds = steps_of(NAME)
        return [self.step(fold, fold is folds[0], fold is folds[-1]) for fold in folds]

    def step(self, fold, is_first, is_last):
        totals, records = {}, []

        def mapper(_, text):
            records.append(text if is_first else unpacked(text))
            if len(records) == LINES_AT_ONCE:
                fold.partial(records, totals)
                records.clear()

        def mapper_final():
            return (packed(*pair) for pair in fold.partial(records, totals).items())

        def reducer(_, texts):
            keys, partials = zip(*map(unpacked, texts), strict=True)
            pair = keys[0], reduce(fold.merge, partials)
            return ((None, line) for line in fold.lines([pair])) if is_last else [packed(*pair)]

        return MRStep(mapper=mapper, mapper_final=mapper_final, reducer=reducer)


class MissingPages(MRJob):
    OUTPUT_PROTOCOL = TextProtocol

    def mapper(self, _, line):
        if (match := logic.REQUEST.match(line)) and match[5] != "200":
            yield match[4], match[1]


class Join(MRJob):
    OUTPUT_PROTOCOL = TextProtocol

    def mapper(self, _, line):
        yield logic.user_of(line) if line.startswith('{"user"') else logic.order_of(line)

    def reducer(self, user, values):
        values = list(values)
        name = next(value for value in values if isinstance(value, str))
        return ((user, logic.purchase(name, order)) for order in values if order is not name)


class Sort(MRJob):
    """The local runner sorts once and gives each reducer a range, so the parts are in order."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol

    def mapper(self, _, line):
        yield line[:10], line[11:]

    def reducer(self, key, values):
        return ((key, value) for value in values)


def launch(source, target, *options):
    name = NAME
    options = [*options, "--no-conf", "--no-bootstrap-mrjob", f"--python-bin={sys.executable}"]
    options.append(f"--cmdenv=PYTHONPATH={os.path.dirname(__file__)}")
    if "--runner=hadoop" in options:
        (jar,) = glob(f"{os.environ['HADOOP_HOME']}/share/hadoop/tools/lib/hadoop-streaming-*.jar")
        options.append(f"--hadoop-streaming-jar={jar}")
        name = f"combined{NAME}"
    job = JOBS[name]([*options, f"--cmdenv=BENCHMARK_JOB={name}", f"--output-dir={target}", source])
    job.set_up_logging()
    with job.make_runner() as runner:
        runner.run()


COUNTED = {
    **dict.fromkeys(["words", "nonascii", "combiner"], logic.words_of),
    **dict.fromkeys(["logs", "gzip", "smallfiles"], logic.pages_of),
    "stopwords": logic.content_words_of,
}
JOBS = {
    **dict.fromkeys(COUNTED, Count),
    **dict.fromkeys([*FOLDS, *LOOPS], Folding),
    "combinedwords": CombinedWords,
    "maponly": MissingPages,
    "join": Join,
    "sort": Sort,
}

if __name__ == "__main__":
    collector.relax()
    if "BENCHMARK_JOB" in os.environ:  # mrjob runs this script again as each task
        JOBS[NAME].run()
    else:
        launch(*sys.argv[2:])
