"""Times jobs at the sizes that docs/performance.md states, and at a tenth of them."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.race import STOPWATCH

SCRIPT = Path(__file__).parent / "contestants/happy_limits.py"
EXAMPLES = Path(__file__).parent.parent / "examples"


# Each of these makes a job's input in a folder, and returns the script and its arguments.
def shaped(job: str, shares_per_unit: float, size: int, folder: Path) -> list:
    shares = max(2, round(size * shares_per_unit))
    for share in range(shares):
        (folder / f"{share:06}").write_text(f"{share} {shares}\n")
    return [SCRIPT, job, str(size), folder]


def daily(size: int, folder: Path) -> list:
    shop = folder / "shop"
    subprocess.run([sys.executable, EXAMPLES / "make_clicks.py", shop, str(size)], check=True)
    paths = [shop / "clicks", "--campaigns", shop / "campaigns.csv", "-o", folder / "traffic"]
    return [EXAMPLES / "daily.py", *paths, "--first", "2027-01-01", "--last", "2027-01-07"]


def corpus(size: int, folder: Path) -> list:
    shards = folder / "shards"
    subprocess.run([sys.executable, EXAMPLES / "make_shards.py", shards, str(size)], check=True)
    outputs = ["-o", folder / "clean", "--rejects", folder / "rejects"]
    return [EXAMPLES / "corpus.py", shards, *outputs]


CASES = {
    "shuffle": ("10 GB through the shuffle", 10**10, partial(shaped, "Shuffle", 1 / (128 << 20))),
    "files": ("50,000 input files", 50_000, partial(shaped, "Files", 1)),
    "reducers": ("1,000 reducers, with 1,000 keys each", 1000, partial(shaped, "Reducers", 0)),
    "keys": ("20 million distinct keys", 20 * 10**6, partial(shaped, "Keys", 0)),
    "value": ("four values of 100 MB", 10**8, partial(shaped, "Value", 0)),
    "daily": ("examples/daily.py, a week of 1.8 million clicks", 50_000, daily),
    "corpus": ("examples/corpus.py, 100,000 documents", 100_000, corpus),
}


def measure(prepare, size: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory(prefix="happy-benchmark-") as folder:
        arguments = prepare(size, Path(folder))
        command = [sys.executable, "-P", STOPWATCH, "0", sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, peak_bytes, _, status, _ = json.loads(done.stdout)
    if status:
        sys.exit(done.stderr)
    return seconds, peak_bytes


def main() -> None:
    names = sys.argv[1:] or list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        sys.exit(f"no job {unknown[0]!r} here: choose from {', '.join(CASES)}")
    print("| Job | Seconds | At a tenth of the size | Largest process, MB |\n|---|--:|--:|--:|")
    for description, size, prepare in (CASES[name] for name in names):
        (small, _), (large, peak_bytes) = (measure(prepare, each) for each in (size // 10, size))
        print(
            f"| {description} | {large:.1f} | {small:.1f} | {peak_bytes / 10**6:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
