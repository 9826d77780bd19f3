"""One timing, and the JSON lines file that keeps them all."""

import json
import statistics
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path


@dataclass(frozen=True)
class Result:
    contestant: str
    seconds: float
    peak_bytes: int
    stopped: bool = False  # so it would have taken more than `seconds`
    failure: str = ""
    digest: tuple[int, int] | None = None
    cpu_seconds: float = 0
    fingerprint: str = ""  # of a rival's code and input, if its timing may be used again
    reused: bool = False

    @property
    def rank(self) -> tuple[float, bool]:
        return self.seconds, self.stopped


def summarise(results: list[Result]) -> dict[str, Result]:
    """For each contestant its failure, or else its median times and highest peak."""
    summary = {}
    for name in dict.fromkeys(result.contestant for result in results):
        runs = [result for result in results if result.contestant == name]
        finished = [result for result in runs if not result.stopped] or runs
        summary[name] = replace(
            finished[-1],
            seconds=statistics.median(result.seconds for result in finished),
            cpu_seconds=statistics.median(result.cpu_seconds for result in finished),
            peak_bytes=max(result.peak_bytes for result in finished),
        )
    return summary


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.records: list[dict] = [json.loads(line) for line in lines]

    def add(self, result: Result, **about: object) -> None:
        self.records.append(about | asdict(result))
        with open(self._path, "a") as file:
            print(json.dumps(self.records[-1]), file=file)

    def at_smaller_size(self, suite: str, job: str, size: int, contestant: str) -> Result | None:
        records = [
            record
            for record in self.records
            if (record["suite"], record["job"], record["contestant"]) == (suite, job, contestant)
            and record["size"] < size
            and not record["failure"]
        ]
        nearest = max((record["size"] for record in records), default=0)
        return _latest([record for record in records if record["size"] == nearest])

    def reusable(self, fingerprint: str) -> Result | None:
        """A rival whose output differed is included, since the fault may have been Happy's."""
        records = [
            record
            for record in self.records
            if record.get("fingerprint") == fingerprint and (record["digest"] or record["stopped"])
        ]
        result = _latest(records) if fingerprint else None
        return result and replace(result, failure="", reused=True)


def _latest(records: list[dict]) -> Result | None:
    """The summary of the last run among one contestant's records."""
    results = [_result(record) for record in records if record["run"] == records[-1]["run"]]
    return next(iter(summarise(results).values()), None)


def _result(record: dict) -> Result:
    known = {field.name: record[field.name] for field in fields(Result) if field.name in record}
    return Result(**known | {"digest": record["digest"] and tuple(record["digest"])})
