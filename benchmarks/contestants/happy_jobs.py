"""The jobs on Happy, written plainly: happy_jobs.py JOB INPUT OUTPUT [PARAMETER=NUMBER...]"""

import sys
from itertools import pairwise

import logic

import happy


class Words(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            for word in line.split():
                task.collect(word, "1")

    def reduce(self, key, values, task):
        count = 0
        for _ in values:
            count += 1
        task.collect(key, count)


class Sum(happy.HappyJob):
    def reduce(self, key, values, task):
        task.collect(key, sum(values))


class CollectedWords(Sum):
    def map(self, records, task):
        for _, line in records:
            for word in line.split():
                task.collect(word, 1)


class CombinedWords(CollectedWords):
    combine = Sum.reduce


class YieldedSum(happy.HappyJob):
    def reduce(self, key, values, task):
        yield key, sum(values)


class YieldedWords(YieldedSum):
    def map(self, records, task):
        for _, line in records:
            for word in line.split():
                yield word, 1


class WordPairs(YieldedSum):
    def map(self, records, task):
        for _, line in records:
            for first, second in pairwise(line.split()):
                yield (first, second), 1


class Spending(YieldedSum):
    def map(self, records, task):
        for _, row in records:
            yield row["rider"], row["cents"]


class TripRows(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for _, line in records:
            rider, day, minutes, cents = line.split("\t")
            yield None, {"rider": rider, "day": day, "minutes": int(minutes), "cents": int(cents)}


class Logs(Sum):
    def map(self, records, task):
        for _, line in records:
            if match := logic.REQUEST.match(line):
                task.collect(match[4], 1)


class MissingPages(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for _, line in records:
            if (match := logic.REQUEST.match(line)) and match[5] != "200":
                task.collect(match[4], match[1])


class Join(happy.HappyJob):
    def map(self, records, task):
        parse = logic.user_of if "/users/" in task.getInputPath() else logic.order_of
        for _, line in records:
            user, value = parse(line)
            task.collect(user, value)

    def reduce(self, key, values, task):
        name = next(values)  # values come in input order, and the users are listed first
        for order in values:
            task.collect(key, logic.purchase(name, order))


class Sort(happy.HappyJob):
    totalorder = True

    def map(self, records, task):
        for _, line in records:
            task.collect(line[:10], line[11:])

    def reduce(self, key, values, task):
        for value in values:
            task.collect(key, value)


class Folding(happy.HappyJob):
    def map(self, records, task):
        pair = self.fold.pair
        for _, line in records:
            key, value = pair(line)
            task.collect(key, value)

    def reduce(self, key, values, task):
        task.collect(key, self.fold.reduce(values))


class NextFolding(Folding):
    def map(self, records, task):
        for record in records:
            key, value = self.fold.pair(record)
            task.collect(key, value)


class FanOut(Folding):
    def reduce(self, key, values, task):
        for spent in self.fold.reduce(values):
            task.collect(key, spent)


class VectorWords(Sum):
    def mapbatch(self, batch, task):
        import pyarrow.compute as pc

        counts = pc.value_counts(pc.list_flatten(pc.split_pattern(batch["value"], " ")))
        task.collectbatch(counts.field("values"), counts.field("counts"))


class VectorSum(Sum):
    def mapbatch(self, batch, task):
        import pyarrow as pa

        sums = pa.table(batch).group_by("rider", use_threads=False).aggregate([("cents", "sum")])
        task.collectbatch(sums["rider"], sums["cents_sum"])


def second_sort(source):
    from happy.secondsort import SecondSortJob

    class Habits(SecondSortJob):
        def smap(self, records, task):
            for _, line in records:
                rider, day, minutes = logic.ride_of(line)
                task.collect(rider, day, (day, minutes))

        def sreduce(self, key, values, task):
            task.collect(key, logic.habits(values))

    return Habits(inputpaths=source, inputformat="text")


def join_job(source):
    from happy.join import JoinJob

    class Purchases(JoinJob):
        def leftkey(self, key, user):
            return user["user"]

        rightkey = leftkey

        def joined(self, key, user, order, task):
            task.collect(key, logic.purchase(user["name"], (order["item"], order["cents"])))

    return Purchases(left=f"{source}/users", right=f"{source}/orders", inputformat="jsonl")


def folding(name, source):
    import folds

    job = None
    for fold in folds.FOLDS[name]():
        if job:
            job = NextFolding(inputpaths=job)
        else:
            job = (FanOut if name == "fanout" else Folding)(inputpaths=source, inputformat="text")
        job.fold = fold
    return job


OVER_TEXT = {
    **dict.fromkeys(["words", "oneline", "nonascii"], Words),
    **dict.fromkeys(["logs", "gzip", "smallfiles"], Logs),
    **dict.fromkeys(["sort", "totalorder"], Sort),
    **dict.fromkeys(["plainwords", "yield", "onegzip", "onebzip2"], YieldedWords),
    "collect": CollectedWords,
    "wordpairs": WordPairs,
    "combiner": CombinedWords,
    "maponly": MissingPages,
    "vectorwords": VectorWords,
}
OTHERS = {
    "join": lambda at: Join(inputpaths=[f"{at}/users", f"{at}/orders"], inputformat="text"),
    "vectorsum": lambda at: VectorSum(inputpaths=happy.Input(at, columns=["rider", "cents"])),
    "plainsum": lambda at: Spending(inputpaths=at),
    "tojsonl": lambda at: TripRows(inputpaths=at, inputformat="text", outputformat="jsonl"),
    "toparquet": lambda at: TripRows(inputpaths=at, inputformat="text", outputformat="parquet"),
    "secondsort": second_sort,
    "joinjob": join_job,
}


def build(name, source):
    if name in OVER_TEXT:
        return OVER_TEXT[name](inputpaths=source, inputformat="text")
    return OTHERS[name](source) if name in OTHERS else folding(name, source)


if __name__ == "__main__":
    name, source, target, *settings = sys.argv[1:]
    job = build(name, source)
    job.outputpath = target
    for parameter, number in (setting.split("=") for setting in settings):
        setattr(job, parameter, int(number))
    job.run()
