"""Runs one job with the optimizer off and on, and says how the two runs differ.

The tasks, readers and writers are the real ones, in this process. Each task gets a fresh copy of
the job's module, as it would in a process of its own.
"""

import dataclasses
import io
import linecache
import logging
import re
import sys
import tempfile
import types
import warnings
import zlib
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from happy.formats.reading import InputFile, ReadSettings, Split
from happy.formats.sizes import Sizes
from happy.formats.writing import WriteSettings
from happy.runtime.client import folds, results
from happy.runtime.client.stages import reduce_tasks
from happy.runtime.plan.report import describe
from happy.runtime.plan.specs import (
    HANDOVER,
    AttemptSpec,
    RunContext,
    StageSettings,
    Step,
    TaskSpec,
)
from happy.runtime.task import execute, handover
from happy.runtime.task.attempt import Attempt
from happy.shuffle.layout import Ordering
from happy.storage import Location, Resolver
from happy.util.pickling import Pickles

_MODULE = "job_on_trial"
_STATS_THAT_MAY_DIFFER = {"vectorizedrecords", "spills", "extramerges", "outputbytes"}


@dataclass(frozen=True)
class Case:
    """`source` defines the class `Job`. `files` has the records of each input file.

    Those are lines, but for "parquet" (dicts) and "chain" (pairs). A CSV file gets `header`.
    """

    source: str
    files: list
    format: str = "text"
    output: str = "chain"  # which keeps every type
    header: str = ""
    maps: int = 1
    reducers: int = 1  # if the job has a `reduce`
    block_bytes: int = 1 << 18
    memory: int = 256 << 20
    max_bad_records: int = 1000
    is_secondary: bool = False
    timeout: float | None = None


@dataclass
class Run:
    seen: dict  # all that a user could see
    reports: list
    ran_again: bool

    @property
    def vectorized(self):
        return sum(report.vectorized for report in self.reports)

    @property
    def has_folded(self):
        return any(report.has_folded for report in self.reports)

    @property
    def verdicts(self):
        return sorted({each for report in self.reports for each in report.verdicts.values()})


def compare(case):
    """The first difference, or else "", and the run that had the optimizer on."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        trial = _Trial(case, Location(folder))
        off, on = trial.run(optimize=False), trial.run(optimize=True)
    for verdict in on.verdicts:
        if "the optimizer failed" in verdict:
            return f"verdict: {verdict}", on
    for name, wanted in off.seen.items():
        if (found := on.seen.get(name)) != wanted:
            return f"{name}: {_contrast(wanted, found)}", on
    return "", on


def _contrast(off, on):
    if isinstance(off, list) and isinstance(on, list):
        pairs = enumerate(zip(off, on, strict=False))
        at = next((n for n, (a, b) in pairs if a != b), min(len(off), len(on)))
        heading = f"{len(off)} against {len(on)}, from number {at}"
        return heading + _contrast(str(off[at : at + 2]), str(on[at : at + 2]))
    return f"\n--- off\n{str(off)[:1500]}\n--- on\n{str(on)[:1500]}"


class _Failed(Exception):
    pass


class _Trial:
    def __init__(self, case, folder):
        self._case, self._folder, self._serial = case, folder, 0
        name = f"/job-{zlib.crc32(case.source.encode()):x}-{len(case.source)}.py"
        linecache.cache[name] = (0, None, case.source.splitlines(keepends=True), name)
        self._code = compile(case.source, name, "exec", dont_inherit=True)
        job, self._pickles = self._load()
        self._is_join = hasattr(job, "joined")
        is_chain = case.output == "chain"
        self._step = Step(
            number=0,
            name="Job",
            sources=[],
            output=None if is_chain else folder / "output",
            write=WriteSettings("text" if is_chain else case.output),
            overwrite=False,
            hands_over=is_chain,
            map_tasks=case.maps,
            reduce_tasks=case.reducers if getattr(job, "reduce", None) else 0,
            ordering=Ordering(secondary=case.is_secondary or self._is_join, sided=self._is_join),
            total_order=False,
            memory=case.memory,
            attempts=2,
            timeout=case.timeout,
            max_bad_records=case.max_bad_records,
            includes=[],
            properties={},
        )
        splits = [self._split(number, records) for number, records in enumerate(case.files)]
        self._maps = [TaskSpec("map", n, splits[n :: case.maps]) for n in range(case.maps)]

    def run(self, optimize):
        with suppress(folds.InexactFold):
            return self._run(self._step, optimize)
        return self._run(replace(self._step, may_fold=False), optimize)

    def _run(self, step, optimize):
        reports, seen = [], {"error": None}
        with _captured() as printed:
            try:
                for task in self._maps:
                    self._run_task(step, task, optimize, reports)
                folds.check(reports)
                for task in reduce_tasks(step, reports):
                    self._run_task(step, task, optimize, reports)
                folds.check(reports)
            except _Failed as failed:
                seen["error"] = _without_addresses(str(failed))
        seen["printed"] = _without_addresses(printed.getvalue().decode()).splitlines()
        if not seen["error"]:
            seen["pairs"] = [each for report in reports for each in self._pairs(report)]
            for file in (file for report in reports for file in report.files):
                seen[f"file {file.target}"] = _contents(file)
            seen["files"] = [str(file.target) for report in reports for file in report.files]
            merged = results.merge(reports, self._pickles)
            seen["counters"] = sorted(map(repr, merged.counters.items()))
            seen["stats"] = [x for x in merged.stats.items() if x[0] not in _STATS_THAT_MAY_DIFFER]
            seen["order of counters"] = list(merged.counters)
        return Run(seen, reports, not step.may_fold)

    def _load(self):
        module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
        exec(self._code, vars(module))
        own = [each for each in vars(module).values() if getattr(each, "__module__", 0) == _MODULE]
        return module.Job(), Pickles(own)

    def _attempt(self, step, task, optimize, pickles):
        self._serial += 1
        settings = StageSettings(step, self._folder, self._folder, shares_runs=True)
        spec = AttemptSpec(settings, task, str(self._serial), self._folder / f"w{self._serial}")
        run_context = RunContext(None, Resolver(), {}, {}, [], optimize=optimize)
        return Attempt(run_context, spec, pickles, lambda *_: None)

    def _run_task(self, step, task, optimize, reports):
        job, pickles = self._load()
        attempt = self._attempt(step, task, optimize, pickles)
        reports.append(attempt.report)
        try:
            with execute.running(attempt):
                job.__happy_kind__.run_task(job, attempt)
        except Exception as error:
            failure = describe(error, task.phase).as_error(step.name, task, 1)
            try:
                attempt.closing.close()
            finally:
                raise _Failed(failure) from None

    def _split(self, number, records):
        case, location = self._case, self._folder / f"input-{number}"
        sizes = Sizes(block_bytes=case.block_bytes, block_records=max(case.block_bytes // 32, 1))
        settings = ReadSettings(case.format, sizes=sizes)
        if case.format == "chain":
            step = replace(self._step, memory=max(16 * case.block_bytes, 16 << 10))
            attempt = self._attempt(step, TaskSpec("map", 0), False, self._pickles)
            with attempt.closing:
                collect = handover.open_writer(attempt)
                for key, value in records:
                    collect(key, value)
            location, settings = attempt.report.handover, HANDOVER
        elif case.format == "parquet":
            pq.write_table(pa.Table.from_pylist(records), location.path, compression="none")
        else:
            text = "".join(f"{line}\n" for line in [*filter(None, [case.header]), *records])
            Path(location.path).write_bytes(text.encode("utf-8", "surrogateescape"))
        entry = location.required_stat()
        side = ("left", "right")[number % 2] if self._is_join else None
        file = InputFile(f"input-{number}", location, entry.size, entry.version, settings, side)
        return Split(file, 0, entry.size)

    def _pairs(self, report):
        if not report.handover:
            return
        size = report.handover.required_stat().size
        with report.handover.open() as stream:
            while stream.tell() < size:
                batch = handover.next_batch(stream, report.handover, self._pickles)
                for pair in zip(batch.keys, batch.values, strict=True):
                    # A repr tells -0.0 from 0.0, True from 1, and a named tuple from a plain one.
                    text = _without_addresses(repr(pair))
                    may_share = text.count("[") + text.count("{") > 1
                    yield (text, _sharing(pair, {})) if may_share else text


def _sharing(value, numbers):
    """A number for each list or dict in the value, which is the same wherever it recurs."""
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    if not isinstance(value, tuple | list | dict):
        return []
    own = [] if isinstance(value, tuple) else [numbers.setdefault(id(value), len(numbers))]
    items = value.values() if isinstance(value, dict) else value
    return own + [number for item in items for number in _sharing(item, numbers)]


def _contents(file):
    if str(file.target).endswith(".parquet"):
        table = pq.ParquetFile(file.staged.path).read(use_threads=False)
        return [str(table.schema), *map(repr, table.to_pylist())]
    text = Path(file.staged.path).read_bytes().decode("utf-8", "surrogateescape")
    return _without_addresses(text).split("\n")


def _without_addresses(text):
    return re.sub(r"(at|@) 0x[0-9a-f]+", "", text) if " 0x" in text else text


@contextmanager
def _captured():
    """Gives the bytes that are printed or logged. The optimizer accepts only a real console."""
    printed, logger = io.BytesIO(), logging.getLogger("happy")
    console = io.TextIOWrapper(printed, "utf-8", "backslashreplace", write_through=True)
    handlers, logger.handlers = logger.handlers, [logging.StreamHandler(console)]
    try:
        with redirect_stdout(console), redirect_stderr(console):
            yield printed
    finally:
        logger.handlers = handlers
        console.detach()
