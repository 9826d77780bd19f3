"""A job for each of mrjob's features. The variable JOB names the one to run."""

import json
import os
import sys
from collections import Counter

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep


class Words(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class Lines(MRJob):
    def mapper(self, key, line):
        yield key, line


class Shapes(MRJob):
    """The reducer shows the types that it gets, and the order of its keys and values."""

    def mapper(self, _, line):
        size, words = len(line), line.split()
        self.reused = getattr(self, "reused", [])
        self.reused[:] = words[:2]
        yield self.reused, self.reused
        yield size, (size / 7, (True, None), {size: tuple(words[:1])})
        yield {"size": size % 3, "all": (1, 2)}, 2**70
        yield (line[:1], size % 2), Counter(words[:3])
        yield None, ()
        yield "dicts", {"size": size}
        yield "dicts", {size: "size"}

    def reducer(self, key, values):
        yield repr(key), repr(list(values))


class ShapesByPickle(Shapes):
    INTERNAL_PROTOCOL = protocol.PickleProtocol


class ShapesByRepr(Shapes):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.ReprProtocol

    def mapper(self, key, line):
        return (pair for pair in super().mapper(key, line) if type(pair[1]) is not Counter)


class Mean(MRJob):
    """It is right only if the combiner runs exactly once."""

    def mapper(self, _, line):
        for word in line.split():
            yield word[0], len(word)

    def combiner(self, letter, sizes):
        sizes = list(sizes)
        yield letter, (sum(sizes), len(sizes))

    def reducer(self, letter, pairs):
        totals, counts = zip(*pairs, strict=True)
        yield letter, sum(totals) / sum(counts)


class CombinerChangesKey(Words):
    def combiner(self, word, counts):
        yield (len(word), word[0]), sum(counts)


class Hooks(MRJob):
    def mapper_init(self):
        self.seen = Counter()
        yield "mapper_init", 0

    def mapper(self, _, line):
        self.seen.update(line.split())

    def mapper_final(self):
        return self.seen.items()

    def reducer_init(self):
        assert not hasattr(self, "seen")
        self.totals = {}

    def reducer(self, word, counts):
        self.totals[word] = sum(counts)

    def reducer_final(self):
        yield from self.totals.items()


class CombinerHooks(Words):
    def combiner_init(self):
        self.total = 0
        yield "combiner_init", 0

    def combiner(self, word, counts):
        self.total += sum(counts)

    def combiner_final(self):
        yield "total", self.total


class Chain(Words):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.by_count),
            MRStep(reducer=self.listed),
            MRStep(mapper=lambda count, words: [(None, (count, words))]),
            MRStep(reducer=self.listed),
        ]

    def by_count(self, word, counts):
        yield sum(counts), word

    def listed(self, key, values):
        # mrjob reads the parts of an earlier step in any order.
        yield key, list(values) if self.SORT_VALUES else sorted(values)


class SortedChain(Chain):
    SORT_VALUES = True


class SortedValues(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        for number, word in enumerate(line.split()):
            yield word[0], (number * 3, word)

    reducer = Chain.listed


class ReducerOnly(MRJob):
    def reducer(self, key, lines):
        yield key, [line[:5] for line in lines]


class CombinerOnly(Words):
    def steps(self):
        return [MRStep(mapper=self.mapper, combiner=lambda word, ones: ((word, n) for n in ones))]


class Commas:
    """Its key is not the text before a tab, so only mrjob's way of grouping finds it."""

    def read(self, line):
        key, _, value = line.decode().rpartition(",")
        return key, int(value)

    def write(self, key, value):
        return f"{key},{value}".encode()


class CustomProtocol(Hooks):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = Commas

    def mapper_final(self):
        return ((word, 1) for word in self.seen.elements() if word.isalpha())


class TextProtocols(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.TextProtocol

    def mapper(self, key, value):
        yield key[:1], f"{value}\tand\n{key[:2]}\tmore\r"
        yield key[:3], value
        yield f"{key[:1]}\tin the key", key

    def reducer(self, key, values):
        yield key, "|".join(map(str, values))


class SortedText(TextProtocols):
    SORT_VALUES = True

    def combiner(self, key, values):
        return ((key, value) for value in values)


class TextByLines(TextProtocols):
    INTERNAL_PROTOCOL = type("Own", (protocol.TextProtocol,), {})


class Bytes(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesValueProtocol

    def mapper(self, _, line):
        yield None, b"\xef\xbb\xbf" + line[::-1] + b"\r\xff"


class JsonValues(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = protocol.JSONValueProtocol

    def mapper(self, _, row):
        yield row["kind"], row["size"]

    def reducer(self, kind, sizes):
        yield None, {"kind": kind, "most": max(sizes)}


class Prints(Words):
    def mapper(self, key, line):
        print("a message", file=sys.stderr)
        print(json.dumps("printed"), 1, sep="\t")

    def reducer(self, word, counts):
        print(word, sum(counts))


class OwnPairs(Words):
    def map_pairs(self, pairs, step_num=0):
        return ((key.upper(), value) for key, value in super().map_pairs(pairs, step_num))


class Commands(Words):
    def steps(self):
        return [
            MRStep(mapper_pre_filter="grep -a the | tr a-z A-Z", mapper=self.mapper),
            MRStep(mapper_cmd=["sed", "/^.THE/ d"], combiner_cmd="cat", reducer=self.reducer),
            MRStep(reducer_pre_filter="grep '^.[A-M]'", reducer=self.reducer),
            MRStep(reducer_cmd="cut -f 1"),
        ]


class Raw(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield uri, len(file.read())


class FileNames(Words):
    def mapper_init(self):
        self.name = jobconf_from_env("mapreduce.map.input.file")

    def mapper(self, _, line):
        yield f"{self.name} {jobconf_from_env('map.input.file')}", 1


class Surroundings(MRJob):
    FILES = ["side/stop.txt#renamed.txt", "side/helper.py"]
    DIRS = ["side"]
    ARCHIVES = ["side.zip#unpacked"]
    JOBCONF = {"own.setting": "job", "own.other": 2, "stream.num.map.output.key.fields": 2}

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--least", type=int, default=0)
        self.add_file_arg("--words")

    def steps(self):
        return [MRStep(mapper=self.mapper, jobconf={"own.setting": "step"})]

    def mapper(self, _, line):
        import helper

        for path in ("renamed.txt", "side/stop.txt", "unpacked/stop.txt", self.options.words):
            with open(path) as file:
                yield path, file.read()
        yield helper.NAME, self.options.least
        yield (
            os.environ["COLOUR"],
            [jobconf_from_env(f"own.{n}") for n in ("setting", "other", "d")],
        )
        yield jobconf_from_env("mapred.task.is.map"), self.options.step_num


class Counts(Chain):
    def mapper(self, key, line):
        self.increment_counter("lines, all", len(line) % 2)
        self.set_status("at work")
        self.stderr.write(b"reporter:counter:own,line,2\n")
        return super().mapper(key, line)

    def listed(self, key, values):
        self.increment_counter("keys", "seen", amount=3)
        return super().listed(key, values)


class Usual(MRJob):
    """The optimizer can do all of it but the lines that raise."""

    def mapper(self, key, line):
        try:
            name, size = line.split(",")
            yield (key, name[:2], int(size) % 2), (int(size), len(name))
        except ValueError:
            self.increment_counter("lines", "bad")
            sys.stderr.write(b"A bad line.\n")

    def reducer(self, key, pairs):
        yield key, [sum(each) for each in zip(*pairs)]  # noqa: B905


class StandardJson:
    """ujson is installed, and so is mrjob's default."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.StandardJSONProtocol


class UsualByStandard(StandardJson, Usual):
    pass


class ShapesByStandard(StandardJson, Shapes):
    pass


class JsonValuesByStandard(StandardJson, JsonValues):
    INPUT_PROTOCOL = protocol.StandardJSONValueProtocol


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
