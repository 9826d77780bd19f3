"""The peers' side of the suite `public`: for each job, one loop that folds lines into a dict."""

import csv
import json
import operator

from folds import FOLDS, Fold, json_lines
from logic import tabbed
from sessions import Router, describe


class Loop(Fold):
    """A fold with its loop written out, so that a record costs no call and makes no pair."""

    def __init__(self, loop, merge, lines=None):
        super().__init__(None, merge, lines=lines)
        self.loop = loop

    def partial(self, records, totals=None):
        totals = {} if totals is None else totals
        self.loop(records, totals)
        return totals


# json.loads is this with checks of its arguments and of the white space around the value.
parse = json.JSONDecoder().raw_decode


def add_stars(lines, totals):
    for review, _ in map(parse, lines):
        if total := totals.get(review["business_id"]):
            total[0] += review["stars"]
            total[1] += 1
        else:
            totals[review["business_id"]] = [review["stars"], 1]


def mean_lines(pairs):
    return (tabbed((key, round(total / count, 2))) for key, (total, count) in pairs)


def add_revenue(lines, totals):
    for _, day, _, _, category, quantity, price, status in csv.reader(lines):
        if status == "shipped" and day >= "2020-01-01":
            totals[category] = totals.get(category, 0) + int(quantity) * float(price)


def keep_hottest(lines, totals):
    for line in lines:
        try:
            station, day, element, tenths, _ = line.split(",", 4)
            if element != "TMAX":
                continue
            tenths = int(tenths)
        except ValueError:
            continue
        key = f"{station}-{day[:4]}"
        if key not in totals or tenths > totals[key]:
            totals[key] = tenths


def celsius_lines(pairs):
    return (tabbed((key, tenths / 10)) for key, tenths in pairs)


def add_mentions(lines, totals):
    for post, _ in map(parse, lines):
        tags = [tag["text"] for tag in post["entities"]["hashtags"]]
        likes, place = post.get("likes", 0), post["place"]
        for tag in tags:
            total = totals.get(tag) or totals.setdefault(tag, [0, set(), {}])
            total[0] += likes
            if place:
                total[1].add(place["country"])
            related = total[2]
            for other in tags:
                if other != tag:
                    related[other] = related.get(other, 0) + 1


def merge_mentions(a, b):
    related = a[2]
    for tag, count in b[2].items():
        related[tag] = related.get(tag, 0) + count
    return [a[0] + b[0], a[1] | b[1], related]


def tag_summary(likes, countries, related):
    top = sorted(related.items(), key=lambda item: (-item[1], item[0]))[:3]
    return {"likes": likes, "countries": sorted(countries), "related": top}


def tag_lines(pairs):
    return json_lines((tag, tag_summary(*total)) for tag, total in pairs)


ROUTER = Router()  # one for each process, as mrjob folds a split in many calls


def gather_clicks(lines, totals):
    page = ROUTER.page
    for line in lines:
        visitor, time, url, _ = line.split("\t")
        if clicks := totals.get(visitor):
            clicks.append((int(time), page(url)))
        else:
            totals[visitor] = [(int(time), page(url))]


def visit_lines(pairs):
    return json_lines((visitor, describe(clicks)) for visitor, clicks in pairs)


LOOPS = {
    "jsonmean": Loop(add_stars, lambda a, b: [a[0] + b[0], a[1] + b[1]], mean_lines),
    "csvfilter": Loop(add_revenue, operator.add),
    "dirty": Loop(keep_hottest, max, celsius_lines),
    "nested": Loop(add_mentions, merge_mentions, tag_lines),
    "sessions": Loop(gather_clicks, operator.iadd, visit_lines),
}


def steps_of(name):
    return [LOOPS[name]] if name in LOOPS else FOLDS[name]()
