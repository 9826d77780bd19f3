"""Makes dirty inputs. Every record has a name, a whole number, a fraction, a day and some text."""

import csv
import io
import json
from collections import namedtuple
from datetime import date
from decimal import Decimal

FIELDS = ("name", "n", "x", "day", "text")
Row = namedtuple("Row", FIELDS)

_WORDS = ["a", "the", "Cat", "dog", "DOG", "it's", "x1", "aa", "aaa", "ab", "to-do", "end.", "b_c"]
_ODD_TEXT = [
    *("", " ", "  a  b ", "\ta", "a\x0bb", "a\x1cb\x1f", "\x0c", "a\0b", "\0", "\x01", "\x7f"),
    *("café", "É", "ß", "İi", "ΑΣ", "ǅ", "ﬁ", "K", "日本 語", "😀", "e\u0301", "\ufeffa", "퀀"),
    *("a\xa0b", "\x85a", "a\u2003", "\u3000", "a\u2028b", "\u1680", "a\u200bb", "—", "…"),
    *(",", ",,", "::", ":::", "|", '"', '"a,b"', "'", "\\", "#", "%s", "{}", "a\rb", "a\nb"),
    *("aaaaa", "abababa", " " * 40 + "a" + " " * 40, "long" * 30, "a b " * 40, "12", "None"),
]
_ODD_NUMERALS = [
    *("", "-", "+", ".", "-.", "+5", "-0", "--1", "007", " 12", "12 ", "1_000", "_1", "1 2", "1-"),
    *("١٢", "１２", "²", "1\0", "0x1f", "/", ":", "1:", "1e3", "1E-400", "1e400", "1.2.3", "n/a"),
    *("nan", "-nan", "inf", "-inf", "-0.0", "0.0", ".5", "5.", "-.5", "2.5", "0.1", "2.675"),
    *("99999999", "100000000", "9" * 15, "9" * 16, "9" * 17, "-" + "9" * 16, "0" * 20 + "1"),
    *("0.123456789012345", "1234567.12345678", "0.30000000000000004", "9007199254740993.0"),
    *(
        str(sign * 2**bits + step)
        for sign in (1, -1)
        for bits in (31, 53, 62, 63)
        for step in (-1, 0, 1)
    ),
]
_ODD_INTEGERS = [0, -1, 2**31, -(2**31), 2**53 + 1, 2**61, 2**62, 2**63 - 1, -(2**63), 3037000500]
_ODD_FLOATS = [0.0, -0.0, 1.0, 1e16, 2.0**53, 2.0**63, 1e308, 5e-324, -0.5, 0.1]
_ODD_FLOATS += map(float, ["inf", "-inf", "nan"])
_ODD_VALUES = [None, True, False, 2**64, -(10**30), "7", "", [], [1, "a"], [[1], [2]], {"n": 1}]
_ODD_VALUES += ["\ud800", [float("nan")], *_ODD_INTEGERS, *_ODD_FLOATS]
_ODD_OBJECTS = [b"a", (), (1, 2), date(2024, 2, 29), Decimal("1.50"), frozenset([1])]
_ODD_DAYS = ["", "2023-02-29", "2024-2-3", "20240203", "0001-01-01", "9999-12-31", "today"]
_ODD_LINES = ["", " ", "\t", "# note", "name,n,x,day,text", "a", "a,1", "\udcff", "a\r", "\0"]
_ODD_JSON = ["null", "3", '"a"', "[]", "[1, 2]", "{}", "{", "{} {}", "\ufeff{}", "\x0c{}"]
_ODD_MEMBERS = [
    *('"n": 5', '"\\u006e": 6', '"n": -0', '"n": 1E2', '"n": 01', '"x": 1e400', '"x": -0.0'),
    *('"z": NaN', '"z": 1e400', '"z": 01', '"z": 1.', '"z": -', '"z": tru', '"z": [1,]', '"z": 1,'),
    *('"z": "\\ud800"', '"z": "\\x"', '"z": "\\u12"', '"z": "\t"', '"z": "\x01"', '"\\udc00": 1'),
    *('"z": {"n": 1, 2: 3}', '"name": "\\ud83d\\ude00"', '"name": "\\u0000"', '"z": ' + "1" * 4400),
    *('"n": 18446744073709551616', '"n": -9223372036854775809', '"x": 0.1e-999', '"z": "\\/"'),
]


class Records:
    """Makes the records of one file. `dirt` is the chance that any one field is odd."""

    def __init__(self, random, dirt):
        self._random, self._dirt = random, dirt
        self._most = random.choice([3, 10, 10, 1000, 10**9])
        self._least = random.choice([0, 1, -self._most])
        # In some files all of the whole numbers are of another type, which a fold must notice.
        self._retype = random.choice(
            [int] * 12 + [float, bool, lambda n: n / 10, lambda n: n << 30]
        )

    def _or_odd(self, usual, *odd):
        random = self._random
        return random.choice(random.choice(odd)) if random.random() < self._dirt else usual

    def _word(self):
        return self._or_odd(self._random.choice(_WORDS), _ODD_TEXT)

    def _clean(self):
        draw = self._random.random
        n = self._least + int(draw() * (self._most - self._least))
        text = " ".join([self._word() for _ in range(int(draw() * 5))])
        day = self._or_odd(f"2024-0{1 + int(draw() * 3)}-1{int(draw() * 4)}", _ODD_DAYS)
        return self._word(), n, int(draw() * 4000 - 1000) / 100, day, text

    def cells(self):
        name, n, x, day, text = self._clean()
        return [name, *(self._or_odd(str(each), _ODD_NUMERALS) for each in (n, x)), day, text]

    def line(self, separator):
        return self._or_odd(separator.join(self.cells()), _ODD_LINES)

    def csv_line(self):
        csv.writer(line := io.StringIO()).writerow(self.cells())
        return self._or_odd(line.getvalue()[:-2], _ODD_LINES)

    def values(self, odd=_ODD_VALUES):
        name, n, *rest = self._clean()
        return [self._or_odd(each, odd) for each in (name, self._retype(n), *rest)]

    def row(self):
        row = dict(zip(FIELDS, self.values(), strict=True))
        row["tags"] = self._random.sample(_WORDS, int(self._random.random() * 3))
        row["user"] = self._or_odd({"id": row["n"], "name": self._word()}, _ODD_VALUES)
        row.pop(self._or_odd(None, list(row)), None)
        return row

    def json_line(self):
        line = json.dumps(self.row(), ensure_ascii=self._random.random() < 0.3)
        if member := self._or_odd(None, _ODD_MEMBERS):
            line = f"{line[:-1]}, {member}}}"
        return self._or_odd(line.replace("\ud800", "\\ud800"), _ODD_JSON, _ODD_LINES)

    def typed_row(self):
        name, n, x, day, text = self._clean()
        row = {
            "name": self._or_odd(name, [None]),
            "n": self._or_odd(n, [None], _ODD_INTEGERS),
            "x": self._or_odd(x, [None], _ODD_FLOATS),
            "day": day,
            "text": text,
            "tags": self._or_odd(text.split()[:2], [None, [None]]),
        }
        return row | {"user": self._or_odd({"id": row["n"], "name": name}, [None])}

    def pair(self, kind):
        key = self._or_odd(self._word(), _ODD_VALUES, _ODD_OBJECTS)
        if kind is dict:
            return key, self.row()
        values = self.values(_ODD_VALUES + _ODD_OBJECTS)
        return key, self._or_odd(Row(*values) if kind is Row else kind(values), _ODD_VALUES)
