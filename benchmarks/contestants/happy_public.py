"""Jobs in the style of public MapReduce jobs: happy_public.py JOB INPUT OUTPUT

They stand for what people write, so they must not be reworded to run faster on Happy.
"""

import csv
import json
import sys
from collections import Counter

from logic import STOP_WORDS, WORD_RE
from sessions import Router, describe

import happy


class AverageStars(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            review = json.loads(line)
            yield review["business_id"], review["stars"]

    def reduce(self, business, ratings, task):
        total = 0
        count = 0
        for stars in ratings:
            total += stars
            count += 1
        yield business, round(total / count, 2)


class RevenueByCategory(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            row = next(csv.reader([line]))
            if row[0] == "order_id":
                continue
            if row[7] == "shipped" and row[1] >= "2020-01-01":
                yield row[4], int(row[5]) * float(row[6])

    def reduce(self, category, amounts, task):
        yield category, sum(amounts)


class WordFrequency(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            for word in WORD_RE.findall(line):
                word = word.lower()
                if word not in STOP_WORDS:
                    yield word, 1

    def combine(self, word, counts, task):
        yield word, sum(counts)

    def reduce(self, word, counts, task):
        yield word, sum(counts)


class HottestDay(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            fields = line.strip().split(",")
            try:
                station, day, element = fields[0], fields[1], fields[2]
                celsius = int(fields[3]) / 10
            except (IndexError, ValueError):
                continue
            if element == "TMAX":
                task.collect(f"{station}-{day[:4]}", celsius)

    def reduce(self, key, temperatures, task):
        task.collect(key, max(temperatures))


class RelatedTags(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            post = json.loads(line)
            tags = [tag["text"] for tag in post["entities"]["hashtags"]]
            for tag in tags:
                others = [other for other in tags if other != tag]
                yield tag, {"others": others, "place": post["place"], "likes": post.get("likes", 0)}

    def reduce(self, tag, mentions, task):
        related = Counter()
        countries = set()
        likes = 0
        for mention in mentions:
            related.update(mention["others"])
            likes += mention["likes"]
            if mention["place"]:
                countries.add(mention["place"]["country"])
        top = sorted(related.items(), key=lambda item: (-item[1], item[0]))[:3]
        yield tag, {"likes": likes, "countries": sorted(countries), "related": top}


class Sessions(happy.HappyJob):
    def map(self, records, task):
        router = Router()
        for _, line in records:
            visitor, time, url, _agent = line.split("\t")
            yield visitor, (int(time), router.page(url))

    def reduce(self, visitor, clicks, task):
        yield visitor, describe(clicks)


JOBS = {
    "jsonmean": AverageStars,
    "csvfilter": RevenueByCategory,
    "stopwords": WordFrequency,
    "dirty": HottestDay,
    "nested": RelatedTags,
    "sessions": Sessions,
}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    JOBS[name](inputpaths=source, inputformat="text", outputpath=target).run()
