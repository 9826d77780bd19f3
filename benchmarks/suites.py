"""The table of what is timed, against whom, and to what target."""

from dataclasses import dataclass, field, replace

MB = 10**6
ONE_LINE = 1
GROWTH_ALLOWANCE = 1.1  # "about tenfold" at ten times the input
MEMORY_ALLOWANCE = (2 * 256 + 200) * MB  # twice the default `memory`, plus 200 MB
MEAN_TARGETS = {
    100 * MB: 2.5,
    1000 * MB: 3,
}  # the geometric mean of the leads over the fastest peer
MRJOB_MEAN_TARGETS = {100 * MB: 8}  # the same for the suite of mrjob's scripts
OPTIMIZER_ALLOWANCE = 1.02  # on a job that it can't help
OPTIMIZER_START_UP = 0.010  # seconds, on one line


@dataclass(frozen=True)
class Case:
    job: str
    data: str
    size: int
    # How many times faster than each rival Happy is to be. None: shown, with no target.
    rivals: dict[str, float | None] = field(default_factory=dict)
    happy: str = "happy"
    check: str = "lines"  # or "sorted", or the format to read the output in
    times: int = 1  # the input is this many times the size, to see how time and memory grow
    rounds: int = 1  # at least
    grace: dict[str, float] = field(default_factory=dict)  # seconds allowed beyond a target
    cluster: str = ""  # the kind of two-worker cluster that it runs on, if any
    seconds: float | None = None  # the most that Happy may take, whatever its rivals do


PYTHON_PEERS = {"dask": 1, "mrjob": 1, "spark": 1}  # none may be ahead
RACES = ("core", "shapes", "public")  # the suites that are against those peers, at each of `SIZES`
SIZES = (MB, 100 * MB, 1000 * MB)

_FIVE = [
    Case("words", "words", 100 * MB),
    Case("logs", "logs", 100 * MB),
    Case("join", "shop", 100 * MB),
    Case("trips", "trips", 100 * MB),
    Case("sort", "records", 100 * MB, check="sorted"),
]

_SHAPES = {
    **dict.fromkeys(["tuplekeys", "intkeys", "floatkeys", "datekeys", "mixedkeys"], "trips"),
    **dict.fromkeys(["dictvalues", "listvalues", "dataclassvalues", "numpyvalues"], "trips"),
    "nonascii": "worldwide",
    "combiner": "words",
    "hotkey": "trips",
    "distinct": "records",
    "maponly": "logs",
    "fanout": "trips",
    "gzip": "logs.gzip",
    "smallfiles": "logs.files",
    "chain": "trips",
}

_PUBLIC = {
    "jsonmean": "ratings",
    "csvfilter": "sales",
    "stopwords": "prose",
    "dirty": "weather",
    "nested": "posts",
    "sessions": "clicks",
}

_USUAL_MRJOB = {
    **dict.fromkeys(["frequency", "topwords"], "words"),
    **dict.fromkeys(["average", "monthly"], "trips"),
    "hits": "logs",
    "spending": "shop",
}

# Each format or codec, with the peers that can read and write it.
_FORMATS = {
    "text": "dask spark",
    "keyvalue": "dask spark",
    "sequence": "spark",
    "sequence_zlib": "spark",
    "jsonl": "dask spark",
    "csv": "dask spark",
    "parquet": "dask spark",
    "zlib": "spark",
    "gzip": "dask spark",
    "bzip2": "dask spark",
    "snappy": "spark",
    "lz4": "spark",
    "zstd": "dask",
    "xz": "dask",
    "lzo": "",
    "lzo_deflate": "",
}


def _format_case(name: str, size: int) -> Case:
    data = "reviews" if name in ("text", "keyvalue") else f"reviews.{name}"
    rivals = {f"{peer}/formats": 2 for peer in _FORMATS[name].split()}
    check = name if name in ("jsonl", "csv", "parquet") else "auto"
    return Case(name, data, size, rivals, "happy/formats", check)


def _at_each_size(cases: list[Case]) -> list[Case]:
    return [replace(c, size=size, rivals=PYTHON_PEERS | c.rivals) for size in SIZES for c in cases]


def _public_case(job: str, data: str) -> Case:
    rivals = {"unoptimized/happy/public": 1 / OPTIMIZER_ALLOWANCE} if job == "sessions" else {}
    return Case(job, data, 0, rivals, "happy/public")


_CLUSTERS = {
    "dask": {"bag": 2, "dataframe": None},
    "spark": {"rdd": 2, "dataframe": None},
    "spark-connect": {"dataframe": None},
    "ray": {},
    "slurm": {},
}


def _cluster_cases(cluster: str) -> list[Case]:
    tiny = Case("oneline", "words", ONE_LINE, {"embedded": None}, rounds=5, seconds=1)
    rivals = {"embedded": 1 / 1.25, **_CLUSTERS[cluster]}
    large = [Case(job, job, 1000 * MB, rivals) for job in ("words", "trips")]
    return [replace(case, cluster=cluster) for case in [tiny, *large]]


SUITES = {
    "core": [
        Case(
            "oneline",
            "words",
            ONE_LINE,
            {"dask": 1, "unoptimized/happy": 1},
            rounds=11,
            grace={"unoptimized": OPTIMIZER_START_UP},
        ),
        *_at_each_size(_FIVE),
    ],
    "scale": [
        replace(case, happy="happy/two", rivals={"one-worker": 1.8}, times=times)
        for case in _FIVE
        for times in (1, 10)
    ],
    "shapes": _at_each_size([Case(job, data, 0) for job, data in _SHAPES.items()]),
    "public": _at_each_size([_public_case(job, data) for job, data in _PUBLIC.items()]),
    "formats": [_format_case(name, size) for size in (MB, 100 * MB) for name in _FORMATS],
    "patterns": [
        Case("secondsort", "trips", 100 * MB, {"spark": 2}),
        Case("totalorder", "records", 100 * MB, {"spark": 2}, check="sorted"),
        Case("joinjob", "shop", 100 * MB, {"spark": 2}),
        Case("streamtrips", "trips", 500 * MB, {"localjobrunner": 2, "pipeline": 1}),
        Case("streamwords", "words", 500 * MB, {"localjobrunner": 2, "pipeline": 1}),
    ],
    "paths": [
        Case("yield", "words", 100 * MB, {"collect/unoptimized": 1}, "happy/unoptimized"),
        Case("wordpairs", "words", 100 * MB),
        Case("tojsonl", "trips", 100 * MB),
        Case("toparquet", "trips", 100 * MB, check="parquet"),
        Case("onegzip", "words.gz", 100 * MB),
        Case("onebzip2", "words.bz2", 100 * MB),
    ],
    "vector": [
        Case("plainwords", "words", 1000 * MB, {"duckdb": 1 / 2}),
        Case("plainsum", "trips.parquet", 1000 * MB, {"duckdb": 1 / 3}),
        Case("vectorwords", "words", 1000 * MB, {"duckdb": 0.5}),
        Case("vectorsum", "trips.parquet", 1000 * MB, {"duckdb": 0.5}),
    ],
    "mrjob": [
        Case(job, data, 100 * MB, {"mrjob/usual": 3}, "happy/mrjob")
        for job, data in _USUAL_MRJOB.items()
    ],
    "yarn": [
        Case(job, data, size, rivals, "happy/yarn")
        for job, data, size, rivals in [
            ("oneline", "words", ONE_LINE, {"streaming": 1}),
            ("words", "words", 500 * MB, {"java": 3, "streaming": 4, "counting-script": None}),
            ("trips", "trips", 500 * MB, {"streaming": 2}),
            ("words", "words", 100 * MB, {"mrjob/yarn": 4}),
        ]
    ],
    "engines": [case for cluster in _CLUSTERS for case in _cluster_cases(cluster)],
}


def label(contestant: str) -> str:
    return contestant.partition("/")[0]


def select(suite: str, sizes: list[int], jobs: list[str], peers: list[str] | None) -> list[Case]:
    """The suite's cases, narrowed to `jobs` and `peers`, and at `sizes` in place of their own."""
    chosen = []
    for size in sizes or [None]:
        for case in SUITES[suite]:
            rivals = {
                name: target
                for name, target in case.rivals.items()
                if (peers is None or label(name) in peers)
            }
            if "unoptimized" in (peers or []):
                rivals.setdefault(f"unoptimized/{case.happy}", None)
            if case.rivals and not rivals and peers != ["none"]:
                continue
            case = replace(case, rivals=rivals)
            if size and case.size != ONE_LINE:
                case = replace(case, size=size)
            if suite in RACES and ONE_LINE < case.size <= MB:  # 2% of so short a run is noise
                case = replace(case, rivals={name: PYTHON_PEERS.get(name) for name in rivals})
            if (not jobs or case.job in jobs) and case not in chosen:
                chosen.append(case)
    return chosen
