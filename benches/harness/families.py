"""The rows of the full run, and so of the page. Every row that has a peer is in exactly one family."""

from collections.abc import Mapping
from dataclasses import dataclass

from . import tpch
from .suites import SUITES, WORKLOADS

POLARS, DUCKDB, DATAFUSION, CLICKHOUSE = "polars", "duckdb", "datafusion", "clickhouse"


@dataclass(frozen=True)
class Family:
    title: str
    about: str
    #: Each row's name, and the peer to time first. That choice changes only how long the run takes.
    rows: Mapping[str, str]


def names(suite: str) -> list[str]:
    return [workload.name for workload in SUITES[suite]]


#: The rows that `live_tpch` and `stores` give, which are programs of their own.
LIVE_QUERIES = {f"live-q{number}": number for number in (1, 5, 18)}
ON_S3, ON_HDFS = ([f"{job}-{store}" for job in ("records", "semi-join")] for store in ("s3", "hdfs"))

SORT = Family(
    "Sort",
    "text by keys of many types and orders",
    {
        "integers": POLARS,
        "records": DUCKDB,
        "lines": CLICKHOUSE,
        "secondary": CLICKHOUSE,
        "random": CLICKHOUSE,
        "sorted": CLICKHOUSE,
        "three-values": POLARS,
        "nocase": DATAFUSION,
        "four-keys": POLARS,
        "long-rows": POLARS,
        "csv-sort": DATAFUSION,
        "unique": POLARS,
        "limit": POLARS,
        "records-128m": CLICKHOUSE,
    },
)
JOIN = Family(
    "Join",
    "joins of text, with db-benchmark's five",
    {
        "semi-join": DUCKDB,
        "left-join": DUCKDB,
        "tiny-join": POLARS,
        "keep-order": DUCKDB,
        "add-names": POLARS,
        "many-to-many": CLICKHOUSE,
        "as-of-join": POLARS,
        "diff": POLARS,
        **dict.fromkeys(names("db-join"), POLARS),
    },
)
GROUP = Family(
    "Group",
    "aggregates and windows over text, with db-benchmark's ten",
    {
        "count-max": POLARS,
        "count-distinct": POLARS,
        "distinct": DATAFUSION,
        "first-last": POLARS,
        "running-sum": DUCKDB,
        "sessions": DUCKDB,
        **dict.fromkeys(names("db-groupby"), POLARS),
    },
)
TPCH_CSV = Family("TPC-H from CSV", "its 22 queries at scale 1", {f"q{n}": POLARS for n in tpch.NUMBERS})
TPCH_PARQUET = Family("TPC-H from Parquet", "the same queries", dict.fromkeys(names("tpch-parquet"), POLARS))
WEB_LOG = [
    Family(
        "Web log from CSV",
        "counts, statistics of floats and a range join",
        dict.fromkeys(names("web-log"), POLARS),
    ),
    Family("Web log from Parquet", "the same queries", dict.fromkeys(names("web-log-parquet"), POLARS)),
]
FORMATS = [
    Family("Text conversion", "TSV to CSV, and input in GBK", {"cat": POLARS, "encoding": DATAFUSION}),
    Family(
        "Compressed text",
        "a sort from or into gzip and zstd",
        {"gzip": CLICKHOUSE, "one-gzip": CLICKHOUSE, "zstd-output": CLICKHOUSE},
    ),
    Family(
        "Hadoop's files",
        "a sort from Hive's text, SequenceFiles and RCFiles",
        dict.fromkeys(["hive", "seqfile", "rcfile"], CLICKHOUSE),
    ),
    Family(
        "Parquet",
        "a sort, a join, a conversion and partition directories",
        {
            "parquet-secondary": DUCKDB,
            "parquet-semi-join": DUCKDB,
            "csv-to-parquet": POLARS,
            "partition-by": POLARS,
            "one-day": POLARS,
        },
    ),
    Family("ORC", "a sort and a group", {"orc-secondary": DUCKDB, "orc-count-max": CLICKHOUSE}),
    Family("JSON Lines", "a sort and a group", {"jsonl-secondary": DUCKDB, "jsonl-count-max": DUCKDB}),
]
START_UP = Family(
    "1,000 rows",
    "bykey with its start-up, against peers without theirs",
    {"start-up": CLICKHOUSE, "sql-start-up": DUCKDB},
)
LIVE = Family(
    "Live",
    "0.1% new rows, against peers that recompute from memory",
    {"live-join": DUCKDB, "live-group": CLICKHOUSE, **dict.fromkeys(LIVE_QUERIES, POLARS)},
)
S3 = Family(
    "S3", "a sort and a join, from and to a server on the same cores", dict.fromkeys(ON_S3, CLICKHOUSE)
)

FAMILIES = [SORT, JOIN, GROUP, TPCH_CSV, TPCH_PARQUET, *WEB_LOG, *FORMATS, START_UP, LIVE, S3]
FAVOURITES = {name: peer for family in FAMILIES for name, peer in family.rows.items()}

#: The rows without a peer.
SCALING = [*(name for name in names("scaling") if not name.endswith("-w1")), "records-256m", "records-10g"]
INTERFACES = names("interfaces")

#: The order of the full run: what matters most comes first.
ORDER = [
    *(name for family in FAMILIES if family not in (LIVE, S3) for name in family.rows),
    *SCALING,
    *LIVE.rows,
    *INTERFACES,
    *ON_S3,
    *ON_HDFS,
]
assert len(set(ORDER)) == len(ORDER), "a row is listed twice"
assert not any(WORKLOADS[name].peers for name in (*SCALING, *INTERFACES)), "a row with a peer has no family"
