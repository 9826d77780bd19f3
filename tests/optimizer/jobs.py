"""Makes a job from the grammar in productions.py, and an input for it, from a seed."""

import functools
import re
from random import Random

from tests.optimizer import inputs, productions
from tests.optimizer.trials import Case

_SYMBOL = re.compile(r"\$([a-zA-Z]+)|@([a-z=])(?![a-z])")
_DEEPEST_BLOCK = 2
_BY_PLACE = ["0", "1", "2", "3", "4"]
_BY_NAME = list(map(repr, inputs.FIELDS))


def case_of(seed):
    return _Writer(Random(seed)).case()


@functools.cache
def _choices(text):
    lines = re.sub(r"\n +\|", " |", text).strip().splitlines()
    return [each.strip() for line in lines for each in line.split(" ; ")]


def _lines(text):
    """The lines of a statement of the grammar, each with its depth."""
    parts = re.split(r" (\||>+)(?=[^ =>])", text)
    depths = [0, *(mark.count(">") for mark in parts[1::2])]
    return list(zip(depths, parts[::2], strict=True))


def _indented(lines, depth=1):
    return ["    " * depth + line for line in lines]


class _Writer:
    def __init__(self, random):
        self._random, self._pick = random, random.choice
        self._rules = productions.EXPRESSIONS | productions.FOLDS
        self._leaves = {}  # the variables and fields that are at hand, by their symbol
        self._variables = self._nesting = 0
        self._latest = ""
        self._yields = random.random() < 0.5
        self._pair = "$key, $a"

    def case(self):
        pick, random = self._pick, self._random
        kind = pick(["map"] * 7 + ["list"] * 5 + ["fold"] * 6 + ["secondary", "join"])
        options, opening, make_record = self._input()
        if kind == "join":
            members = self._join(opening)
        else:
            members = self._shuffling(kind)
            if kind == "map":
                options["output"] = pick(
                    ["chain"] * 5 + ["text", "jsonl", "jsonl", "csv", "parquet"]
                )
                if options["output"] != "chain":
                    rows = ["None, {'k': $s, 'v': $i, 'x': $f}", "None, {'k': $A, 'b': $b}"]
                    self._pair = pick([*rows, "$s, $i", "$s, $f", "$key, $a", "$s, $s"])
            members = self._map(opening, is_short=kind == "fold") + members
        count = 2 if kind == "join" else pick([1, 1, 2, 3] if kind == "fold" else [1] * 7 + [2])
        size, dirt = pick([24, 30, 40, 40, 50, 90, 90, 260]), pick([0, 0.003, 0.02, 0.05, 0.1])
        dirt *= pick([0, 0, 0.3, 1]) if kind == "fold" else 1  # A single odd value prevents a fold.
        makers = [inputs.Records(random, dirt) for _ in range(count)]
        return Case(
            _module("JoinJob" if kind == "join" else "HappyJob", members),
            [[make_record(maker) for _ in range(max(size // count, 24))] for maker in makers],
            maps=pick([1, count, count]),
            reducers=pick([1] * 9 + [2]),
            block_bytes=pick([1 << 18] * 6 + [24 * size, 8 * size]),
            memory=pick([256 << 20] * 9 + [16 << 10]),
            max_bad_records=pick([1000] * 18 + [0, 2]),
            is_secondary=kind == "secondary",
            timeout=pick([None] * 9 + [600]),
            **options,
        )

    def _input(self):
        """The case's options, the lines that take a record apart, and what makes a record."""
        pick = self._pick
        form = pick(
            [
                "text",
                "text",
                "text",
                "keyvalue",
                "json",
                "jsonl",
                "jsonl",
                "csv",
                "parquet",
                "chain",
                "chain",
            ]
        )
        options, opening = {"format": form}, []
        if form in ("text", "keyvalue"):
            separator = "\t" if form == "keyvalue" else pick([",", ",", "\t", "::", " | ", "§"])
            line = pick(["value", "value", "value.strip()", "value.rstrip('\\n')"])
            cells = f"{line}.split({separator!r}{pick(['', '', ', 4'])})"
            if separator == "," and self._random.random() < 0.2:
                cells = "next(csv.reader([value]))"
            if form == "keyvalue":
                opening, fields = [f"f = {cells}"], ["key", "f[0]", "f[1]", "f[2]", "f[-1]"]
            elif self._random.random() < 0.3:
                opening, fields = [f"{', '.join(inputs.FIELDS)} = {cells}"], inputs.FIELDS
            else:
                opening, fields = [f"f = {cells}"], [f"f[{n}]" for n in _BY_PLACE]
            self._set_fields(fields, are_text=True)
            self._leaves["S"].append("value")
            return options, opening, lambda maker: maker.line(separator)
        kind = pick([dict, tuple, list, inputs.Row]) if form == "chain" else dict
        row = "value"
        if form == "json":
            decoder = pick(["json.loads", "json.loads", "decode_json"])
            options, opening, row = {"format": "text"}, [f"row = {decoder}(value)"], "row"
        fields = [f"{row}[{each}]" for each in (_BY_NAME if kind is dict else _BY_PLACE)]
        self._set_fields(fields, are_text=form == "csv")
        if kind is inputs.Row:
            self._leaves["S"].append("value.name")
        if kind is dict:
            self._leaves["S"].append(f"{row}.get('name', '')")
            self._leaves["A"] += [f"{row}.get('n')", f"{row}.get('z', 0)", f"('x' in {row})"]
        if kind is dict and form != "csv":
            self._leaves["L"].append(f"{row}['tags']")
            self._leaves["I"].append(f"{row}['user']['id']")
            self._leaves["A"] += [f"{row}['user']", f"{row}.get('tags', [])"]
        if form == "csv":
            options["header"] = ",".join(inputs.FIELDS)
        makers = {"csv": "csv_line", "parquet": "typed_row", "json": "json_line"}
        if form == "chain":
            return options, opening, lambda maker: maker.pair(kind)
        return options, opening, lambda maker: getattr(maker, makers.get(form, "json_line"))()

    def _set_fields(self, fields, are_text):
        name, n, x, day, text = fields
        whole, fraction = (f"int({n})", f"float({x})") if are_text else (n, x)
        self._leaves = {
            "S": [name, text],
            "I": [whole],
            "N": [whole],
            "F": [fraction],
            "T": [n],
            "D": [day],
            "L": [f"{text}.split()"],
            "A": [name, n, x, "key", "value"],
            "B": [f"({whole} > 2)", f"({name} < 'b')"],
            "M": [f"[{whole}, 2]"],
        }

    def _map(self, opening, is_short):
        pick, chance = self._pick, self._random.random
        body = list(opening)
        if chance() < 0.05:
            body += self._statement(pick(_choices(productions.STATEFUL_STATEMENTS)), 0)
            self._leaves["A"] = [self._latest]
            self._pair = self._pair.replace("$a", "$A")
        for _ in range(pick([0, 0, 1] if is_short else [0, 1, 1, 2, 3])):
            body += self._statement(pick(_choices(productions.STATEMENTS)), 0)
        body += self._statement("$emit", 0)
        if chance() < 0.88:
            handler = pick(_choices(productions.HANDLERS)).replace("$S", "value")
            handler = handler.replace("$emit", "print(key)")
            body = ["try:", *_indented(body), "except Exception:"]
            body += _indented(self._statement(handler, 0))
        lines = ["for key, value in records:", *_indented(body)]
        if re.search(r"\b(last|kept)\b", "\n".join(body)):
            lines.insert(0, "last, kept = '', []")
        if chance() < 0.1:
            lines.insert(0, "next(records, None)")
        if chance() < 0.1:
            lines += pick([["else:", "    task.count('ended')"], ["task.count('seen', 0.5)"]])
        if not self._yields and chance() < 0.2:
            lines = [
                "collect = task.collect",
                *(x.replace("task.collect", "collect") for x in lines),
            ]
        return ["def map(self, records, task):", *_indented(lines)]

    def _shuffling(self, kind):
        if kind == "map":
            return []
        reduce, members = ["yield key, list(values)"], []
        if kind == "secondary":
            self._pair = "$few, $key, $a"
        if kind == "fold":
            self._rules |= self._pick(productions.SHAPES[:1] + productions.SHAPES)
            self._pair = f"$few, {self._pick(_choices(self._rules['value']))}"
            if self._random.random() < 0.25:
                combine = self._expanded("yield key, $combination", 3)
                members = ["def combine(self, key, values, task):", f"    {combine}"]
            if not members or self._random.random() < 0.3:
                reduction = self._pick(_choices(self._rules["reduction"]))
                reduce = [*self._statement(reduction, 0), "yield key, result"]
        return [*members, "def reduce(self, key, values, task):", *_indented(reduce)]

    def _join(self, opening):
        members = [f"how = {self._pick(['inner', 'left', 'full'])!r}"]
        for side in ("left", "right"):
            key = self._expanded(self._pick(["$S", "$I", "($S, $I)", "$key"]), 1)
            body = [*opening, f"return {key.replace('task.getInputPath()', 'key')}"]
            if self._random.random() < 0.8:
                body = ["try:", *_indented(body), "except Exception:", "    return None"]
            members += [f"def {side}key(self, key, value):", *_indented(body)]
        return members

    def _statement(self, text, level):
        """Its lines. A variable is forgotten at the end of a block, unless it was set before."""
        lines, outer = [], self._leaves
        for depth, line in _lines(text):
            if depth == 0 and lines:
                self._leaves = outer
            if line.endswith(":"):
                self._leaves = dict(self._leaves)
            lines += _indented(self._line(line, level), depth)
        self._leaves = outer
        return lines

    def _line(self, line, level):
        pick = self._pick
        if line == "$block":
            statements = _choices(productions.STATEMENTS) if level < _DEEPEST_BLOCK else ["$emit"]
            chosen = [pick(statements), *pick([[], ["$emit"], ["$emit"]])]
            return [each for one in chosen for each in self._statement(one, level + 1)]
        nested = {"$handler": productions.HANDLERS, "$rare": productions.RARE_STATEMENTS}
        nested |= {"$step": self._rules["step"], "$leave": "continue"}
        if line in nested:
            return self._statement(pick(_choices(nested[line])), level + 1)
        if line in ("$emit", "$odd"):
            pair = self._pair if line == "$emit" else pick(["$a, $a", "$s, {1j}", "[$s], 1", "$s"])
            forms = ["yield {}"] * 6 + [
                "yield [{}]",
                "yield from [({})]",
                "yield from (({}) for _ in $l)",
            ]
            line = (pick(forms) if self._yields else "task.collect({})").replace("{}", pair)
        return [self._expanded(line, pick([1, 1, 2, 2, 3]))]

    def _expanded(self, text, depth):
        new = []

        def replacement(match):
            if match[1]:
                return self._symbol(match[1], depth)
            if match[2] != "=":
                self._variables += 1
                self._latest = f"{match[2]}{self._variables}"
                new.append(self._latest)
            return self._latest

        text = _SYMBOL.sub(replacement, text)
        for name in new:
            for symbol in {name[0].upper(), "A"}:
                self._leaves[symbol] = [*self._leaves[symbol], name, name]
        return text

    def _symbol(self, symbol, depth):
        is_leaf = symbol not in self._rules or depth <= 0 or self._random.random() < 0.15
        if is_leaf and symbol != "d" and symbol.upper() in self._leaves:
            return self._pick(self._leaves[symbol.upper()])
        is_step = len(symbol) == 1 and symbol != "a"
        text = self._pick(_choices(self._rules[symbol]))
        return self._expanded(text, depth - (is_step or (symbol == "a" and len(text) > 2)))


def _named(definitions, lines):
    """The definitions that the lines need, and those that they need in turn."""
    found = []
    while True:
        names = set(re.findall(r"\w+", "\n".join([*lines, *found])))
        texts = (text for name, text in definitions.items() if name in names)
        now = ["    " * depth + line for text in texts for depth, line in _lines(text)]
        if now == found:
            return found
        found = now


def _module(base, members):
    members = _named(productions.MEMBERS, members) + members
    job = [f"class Job({base}):", *_indented(members), ""]
    return "\n".join(_named(productions.DEFINITIONS, job) + job)
