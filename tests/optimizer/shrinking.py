"""Makes a case smaller for as long as it still shows the same kind of difference."""

from dataclasses import fields, replace

from tests.optimizer.trials import Case, compare


def described(case, most_tries=300):
    """The difference, with a small job and input that show it."""
    kind, tries = _kind(case), iter(range(most_tries))

    def still_differs(smaller):
        try:
            return next(tries, None) is not None and _kind(smaller) == kind
        except Exception:  # The smaller module may not even load.
            return False

    lines = case.source.splitlines(keepends=True)
    for start in reversed(range(len(lines))):
        smaller = replace(case, source="".join(rest := _without_block(lines, start)))
        if still_differs(smaller):
            case, lines = smaller, rest
    for number in range(len(case.files)):
        size = len(case.files[number])
        while size := size // 2:
            for start in reversed(range(0, len(case.files[number]), size)):
                files = list(case.files)
                files[number] = files[number][:start] + files[number][start + size :]
                if still_differs(smaller := replace(case, files=files)):
                    case = smaller
    options = {f.name: v for f in fields(Case)[2:] if (v := getattr(case, f.name)) != f.default}
    return f"{compare(case)[0]}\n\n{case.source}\n{options}\nfiles = {case.files!r}"


def _kind(case):
    return compare(case)[0].partition(":")[0]


def _without_block(lines, start):
    def indent(line):
        return len(line) - len(line.lstrip())

    ends = (n for n in range(start + 1, len(lines)) if indent(lines[n]) <= indent(lines[start]))
    return lines[:start] + lines[next(ends, len(lines)) :]
