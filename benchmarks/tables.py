"""The seeded tables behind every input. Each function makes the rows with the given numbers."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.contestants.logic import STOP_WORDS

LATIN = "abcdefghijklmnopqrstuvwxyz"
WORLDWIDE = "éèüßñøåçабвгдежзиклмнαβγδεζ日本語中文字한국어🙂"
ORDERS_PER_USER = 10 / 3


def joined(*pieces, separator=""):
    columns = [p if isinstance(p, str) else pc.cast(pa.array(p), pa.string()) for p in pieces]
    return pc.binary_join_element_wise(*columns, separator)


def letters(rng, rows, length):
    codes = rng.integers(ord("a"), ord("z") + 1, (rows, length), dtype=np.uint8)
    return pa.array(codes.view(f"S{length}").ravel()).cast(pa.string())


@functools.cache
def vocabulary(size, alphabet):
    """Made-up words, the commonest first and shortest."""
    rng = np.random.default_rng(size)
    lengths = (2 + np.log(np.arange(1, size + 1)) / 2 + 2 * rng.random(size)).astype(int)
    spelt = rng.choice(list(alphabet), (size, 12)).view("U12").ravel().tolist()
    return pa.array([word[:length] for word, length in zip(spelt, lengths, strict=True)])


def zipf(rng, rows, size, alphabet=LATIN):
    return vocabulary(size, alphabet).take((size ** rng.random(rows)).astype(int) - 1)


def words(rng, numbers, total, alphabet=LATIN):
    columns = [zipf(rng, len(numbers), 245_000, alphabet) for _ in range(12)]
    return {"line": joined(*columns, separator=" ")}


def worldwide(rng, numbers, total):
    return words(rng, numbers, total, WORLDWIDE)


def logs(rng, numbers, total):
    rows = len(numbers)
    host = joined(*rng.integers(1, 255, (4, rows)), separator=".")
    time = joined(*rng.integers(10, 24, (3, rows)), separator=":")
    page = joined("/articles/", zipf(rng, rows, 20_000), ".html")
    status, length = rng.choice([200] * 8 + [304, 404], rows), rng.integers(200, 90_000, rows)
    request = joined('"GET ', page, ' HTTP/1.1"')
    stamp = joined("[02/Jan/2027:", time, " +0000]")
    return {"line": joined(host, "- frank", stamp, request, status, length, separator=" ")}


def trips(rng, numbers, total):
    rows, riders = len(numbers), min(200_000, total // 19 + 1)
    return {
        "rider": joined("r", 100_000 + rng.integers(riders, size=rows)),
        "day": 20270000 + 100 * rng.integers(1, 13, rows) + rng.integers(1, 29, rows),
        "minutes": rng.integers(1, 1000, rows),
        "cents": rng.integers(300, 10_000, rows),
    }


def records(rng, numbers, total):
    # Multiplying by a number prime to the modulus scatters the keys and keeps them distinct.
    keys = 10**9 + (numbers + 1) * 2_654_435_761 % (9 * 10**9)
    return {"key": keys, "payload": letters(rng, len(numbers), 88)}


def users(rng, numbers, total):
    rows = len(numbers)
    name, city, age = letters(rng, rows, 12), zipf(rng, rows, 5000), rng.integers(18, 90, rows)
    pieces = ['{"user": "u', numbers, '", "name": "', name, '", "city": "', city, '", "age": ', age]
    return {"line": joined(*pieces, "}")}


def orders(rng, numbers, total):
    rows = len(numbers)
    user = rng.integers(round(total / ORDERS_PER_USER), size=rows)
    item, cents = zipf(rng, rows, 20_000), rng.integers(100, 100_000, rows)
    pieces = ['{"order": ', numbers, ', "user": "u', user, '", "item": "', item, '", "cents": ']
    return {"line": joined(*pieces, cents, "}")}


def reviews(rng, numbers, total):
    rows = len(numbers)
    return {
        "user": joined("u", rng.integers(200_000, size=rows)),
        "item": zipf(rng, rows, 20_000),
        "stars": rng.integers(1, 6, rows),
        **words(rng, numbers, total),
    }


def either(rng, rows, share, rare, usual):
    """`rare` in about that share of the rows, and `usual` in the rest."""
    return pc.if_else(pa.array(rng.random(rows) < share), rare, usual)


def one_of(rng, rows, choices):
    return pa.array(choices).take(rng.integers(len(choices), size=rows))


def ragged(rng, rows, longest, items, separator):
    """In each row, from none to `longest` of the strings that `items(count)` makes."""
    offsets = np.concatenate([[0], rng.integers(longest + 1, size=rows).cumsum()])
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), items(int(offsets[-1])))
    return pc.binary_join(lists, separator)


def dates(rng, rows):
    days = np.arange("2017-01-01", "2027-01-01", dtype="datetime64[D]")
    return one_of(rng, rows, days.astype(str).tolist())


@functools.cache
def _tokens():
    """Words as they stand in prose, in the proportions in which they do."""
    rng, count = np.random.default_rng(0), 4_000_000
    tokens = either(rng, count, 0.002, zipf(rng, count, 500, "éèüñaeln"), zipf(rng, count, 100_000))
    tokens = either(rng, count, 0.4, one_of(rng, count, sorted(STOP_WORDS)), tokens)
    tokens = either(rng, count, 0.1, pc.utf8_capitalize(tokens), tokens)
    marks = one_of(rng, count, [",", ",", ",", ".", ".", ";", "?", "!", "'s"])
    return either(rng, count, 0.15, joined(tokens, marks), tokens)


def sentences(rng, rows, longest):
    def run_of_tokens(count):  # reading them in a run is much quicker than one by one
        start = rng.integers(len(_tokens()))
        return _tokens().take(np.arange(start, start + count) % len(_tokens()))

    return ragged(rng, rows, longest, run_of_tokens, " ")


def prose(rng, numbers, total):
    return {"line": sentences(rng, len(numbers), 24)}


def ratings(rng, numbers, total):
    rows = len(numbers)
    text = joined(
        sentences(rng, rows, 30),
        either(rng, rows, 0.2, one_of(rng, rows, ["\\n\\n", ' \\"ok\\" ', " caf\\u00e9 "]), " "),
        sentences(rng, rows, 20),
    )
    pieces = [
        *('{"review_id": "', letters(rng, rows, 16), '", "user_id": "u'),
        *(rng.integers(10**6, size=rows), '", "business_id": "b-', zipf(rng, rows, 30_000)),
        *('", "stars": ', rng.integers(1, 6, rows), ', "useful": ', rng.integers(20, size=rows)),
        *(', "date": "', dates(rng, rows), '", "text": "', text, '"}'),
    ]
    return {"line": joined(*pieces)}


def sales(rng, numbers, total):
    rows = len(numbers)
    product = zipf(rng, rows, 20_000)
    product = either(rng, rows, 0.1, joined('"', product, ', ""large"""'), product)
    status = one_of(rng, rows, ["shipped"] * 7 + ["pending", "cancelled", "returned"])
    # Sums of quarters are exact, so contestants agree in whatever order they add.
    price = joined(rng.integers(1, 200, rows), one_of(rng, rows, [".00", ".25", ".50", ".75"]))
    cells = [numbers, dates(rng, rows), joined("c", rng.integers(10**6, size=rows)), product]
    cells += [zipf(rng, rows, 60), rng.integers(1, 10, rows), price, status]
    header = "order_id,date,customer,product,category,quantity,price,status"
    return {"line": pc.if_else(pa.array(numbers == 0), header, joined(*cells, separator=","))}


def weather(rng, numbers, total):
    rows = len(numbers)
    station, day = joined("USW000", rng.integers(10_000, 11_000, rows)), dates(rng, rows)
    element = one_of(rng, rows, ["TMAX", "TMAX", "TMIN", "PRCP"])
    unreadable = one_of(rng, rows, ["", "N/A", "12.5", "--"])
    value = either(rng, rows, 0.01, unreadable, joined(rng.integers(-300, 450, rows)))
    line = joined(station, day, element, value, "", "", "W", "0700", separator=",")
    line = either(rng, rows, 0.005, joined(station, ",", day), line)
    return {"line": either(rng, rows, 0.005, one_of(rng, rows, ["", "# restarted", ",,,"]), line)}


def posts(rng, numbers, total):
    rows = len(numbers)
    tags = ragged(rng, rows, 4, lambda n: joined('{"text": "', zipf(rng, n, 1000), '"}'), ", ")
    country = one_of(rng, rows, ["BR", "DE", "FR", "GB", "IN", "JP", "NG", "US"])
    place = joined('{"country": "', country, '", "name": "', zipf(rng, rows, 5000), '"}')
    likes = either(rng, rows, 0.7, joined(', "likes": ', rng.integers(500, size=rows)), "")
    pieces = [
        *('{"id": ', numbers, ', "user": {"name": "', letters(rng, rows, 9), '", "followers": '),
        *(rng.integers(50_000, size=rows), '}, "text": "', sentences(rng, rows, 40)),
        *('", "entities": {"hashtags": [', tags, ']}, "place": '),
        *(either(rng, rows, 0.3, place, "null"), likes, "}"),
    ]
    return {"line": joined(*pieces)}


def clicks(rng, numbers, total):
    rows = len(numbers)
    visitor = joined("v", rng.integers(total // 50 + 1, size=rows))
    route = one_of(rng, rows, ["/shop/items/", "/shop/cart/", "/blog/", "/help/topics/", "/old/"])
    query = either(rng, rows, 0.3, joined("?ref=", letters(rng, rows, 6)), "")
    url = joined(route, zipf(rng, rows, 5000), query)
    systems = ["Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Linux; Android 14; K"]
    agent = joined(
        *("Mozilla/5.0 (", one_of(rng, rows, systems), ") AppleWebKit/537.36 (KHTML, like Gecko)"),
        *(" Chrome/", rng.integers(110, 150, rows), ".0.0.0 Safari/537.36"),
    )
    time = 1_798_761_600 + numbers * 86_400 // total + rng.integers(60, size=rows)
    return {"visitor": visitor, "time": time, "url": url, "agent": agent}
