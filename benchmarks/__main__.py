"""Times Happy beside its peers, checks that their outputs agree, and prints the ratios."""

import argparse
import compileall
import os
import re
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import happy.log
from benchmarks import chart, commands, data, race, report, suites, venues
from benchmarks.results import History, Result, summarise
from tests.cluster.cache import cache_folder

WARM_UP_SIZE = 20 * suites.MB


def _names(text: str) -> list[str]:
    return text.split(",")


def _sizes(text: str) -> list[int]:
    matches = [re.fullmatch(r"(\d+)([KMG])B", size.upper()) for size in _names(text)]
    if not all(match and int(match[1]) for match in matches):
        raise argparse.ArgumentTypeError("give sizes such as 500KB, 100MB or 1GB")
    return [int(match[1]) * 1000 ** ("KMG".index(match[2]) + 1) for match in matches]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bin/benchmark.sh", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(suites.SUITES)}; default: core")
    add("--size", type=_sizes, default=[], help="such as 1MB,1GB, in place of each job's own")
    add("--only", type=_names, default=[], metavar="JOB,...", help="run only these jobs")
    add("--clusters", type=_names, default=[], metavar="KIND,...", help="for the suite engines")
    add("--peers", type=_names, metavar="PEER,...", help="run only these rivals, or none")
    add("--repeat", type=int, default=1, metavar="N", help="take the median of N runs")
    add("--limit", type=float, default=12, help="stop a peer at this many times Happy's time")
    add("--finish", action="store_true", help="let a peer run on when it is behind another")
    add("--reuse", action="store_true", help="take unchanged rivals' timings from the results")
    add("--prepare", action="store_true", help="only make the inputs, for a later run")
    add("--seed", type=int, default=1)
    add("--results", type=Path, metavar="FILE", help="the JSON lines file that runs are added to")
    add("--chart", type=Path, metavar="FILE", help="draw the recorded core results as SVG")
    options = parser.parse_args()
    options.suites = options.suites or ([] if options.chart else ["core"])
    options.results = options.results or cache_folder() / "benchmark/results.jsonl"
    cases = [case for suite in options.suites for case in suites.SUITES.get(suite, [])]
    rivals = {suites.label(rival) for case in cases for rival in case.rivals}
    for kind, given, known in [
        ("suite", options.suites, suites.SUITES),
        ("job", options.only, {case.job for case in cases}),
        ("cluster", options.clusters, {case.cluster for case in cases} - {""}),
        ("peer", options.peers or [], {"none", "unoptimized", *rivals}),
    ]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"no {kind} {unknown[0]!r} here: choose from {', '.join(sorted(known))}")
    if "engines" in options.suites and options.suites[1:]:
        parser.error("run engines by itself: its libraries would slow the peers' start")
    return options


def _inputs() -> Path:
    return cache_folder() / "benchmark"


def _input(case: suites.Case, seed: int) -> Path:
    return data.prepare(_inputs(), case.data, case.size * case.times, seed)


def _warm_up(suite: str, cases: list[suites.Case], venue: venues.Machine, seed: int) -> None:
    """Off the clock, warm the daemons and let Happy upload its libraries, as it does only once."""
    if suite == "yarn":
        case = suites.SUITES["yarn"][0]
        race.run(case, case.happy, venue.place(_input(case, seed)), venue)
    elif suite == "engines":  # Each rival has code of its own for the JVM to compile.
        for case in cases:
            source = _input(replace(case, size=min(case.size, WARM_UP_SIZE)), seed)
            for contestant in [case.happy, *case.rivals]:
                race.run(case, contestant, source, venue)


def _run_case(suite, case, venue, options, history, started) -> dict[str, Result]:
    source, size, results = _input(case, options.seed), case.size * case.times, []
    rules = race.Rules(options.repeat, options.limit, options.finish, options.reuse)
    about = {"run": started, "suite": suite, "job": case.job, "size": size}
    about |= {"cluster": case.cluster} if case.cluster else {}
    for result in race.race(suite, case, source, venue, rules, history):
        results.append(result)
        history.add(result, **about, seed=options.seed, cores=commands.CORES)
        outcome = (
            f"{'more than ' * result.stopped}{result.seconds:.2f} s{', reused' * result.reused}"
        )
        outcome = f"FAILED: {result.failure}" if result.failure else outcome
        name = f"{case.job}, {report.size_text(size)}, {result.contestant}"
        print(f"{case.cluster}{', ' * bool(case.cluster)}{name}: {outcome}", file=sys.stderr)
    return summarise(results)


def main() -> int:
    options, started = _options(), datetime.now(UTC).isoformat(timespec="seconds")
    options.results.parent.mkdir(parents=True, exist_ok=True)
    happy.log.setLevel("warn")
    for folder in (Path(happy.__file__).parent, commands.SCRIPTS):
        compileall.compile_dir(folder, quiet=2)  # as pip did for the peers
    failed, raced, history = False, [], History(options.results)
    for suite in options.suites:
        cases, rows = suites.select(suite, options.size, options.only, options.peers), []
        cases = [case for case in cases if case.cluster in (options.clusters or [case.cluster])]
        for case in cases:
            _input(case, options.seed)
        if options.prepare or not cases:
            continue
        os.sync()  # or new inputs would be written to disk during the first runs
        try:
            for cluster in dict.fromkeys(case.cluster for case in cases):
                here = [case for case in cases if case.cluster == cluster]
                with venues.venue_for(suite, cluster, _inputs()) as venue:
                    _warm_up(suite, here, venue, options.seed)
                    for case in here:
                        results = _run_case(suite, case, venue, options, history, started)
                        rows.append((case, results))
        finally:  # an interrupted suite still shows what it has
            print(report.table(suite, rows), flush=True)
        if suite == "mrjob":
            print(*report.means(rows, suites.MRJOB_MEAN_TARGETS), sep="\n")
        failed |= any(result.failure for _, results in rows for result in results.values())
        raced += rows if suite in suites.RACES else []
    print(*report.means(raced), sep="\n")
    if options.chart:
        options.chart.write_text(chart.draw(options.results))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
