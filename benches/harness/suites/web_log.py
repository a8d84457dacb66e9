"""Everyday queries on a web log, which has 64-bit ids, long text keys and floats with all their digits."""

from dataclasses import replace

import numpy as np
import polars as pl

from .. import tables
from ..check import SameRows
from ..data import Block, Cells, Table
from ..goals import FAST
from ..tables import M
from ..workload import Workload

HOSTS = ["www.example.com", "shop.example.org", "news.example.net", "m.video.example.com"]
ADDRESSES = 2**32


def hits(block: Block) -> list[Cells]:
    """A month's requests, five for each visitor on average."""
    rows = len(block.index)
    visitor = tables.scramble(tables.skewed(block, block.total // 5), block.seed) * 2_147_483_647
    page = tables.one_of(block, tables.ACTIONS) + "/" + tables.digits(tables.skewed(block, block.total // 50))
    url = "https://" + tables.one_of(block, HOSTS) + "/" + page
    time = tables.instants(block.index * 30 * 86_400 // block.total)
    latency = pl.Series(np.exp(block.rng.normal(3, 1, rows)))
    return [visitor, time, block.below(ADDRESSES), url, latency]


def blocks(block: Block) -> list[Cells]:
    """Blocks of addresses, of which some overlap the next."""
    width = ADDRESSES // block.total
    first = block.index * width
    return [first, first + block.below(width * 5 // 4), block.below(250)]


HITS = Table(
    "hits",
    10 * M,
    {"visitor": "int64", "ts": "time", "ip": "int64", "url": "text", "latency": "double"},
    hits,
    "csv",
)
BLOCKS = Table("blocks", 100_000, {"lo": "int64", "hi": "int64", "country": "int32"}, blocks, "csv")


def query(name: str, about: str, sql: str, **inputs: Table) -> Workload:
    flags = " ".join(f"--table {table}={{{table}}}" for table in inputs)
    command = f'bykey sql "{sql}" {flags} -o {{out}}'
    return Workload(name, about, inputs, command, "out.csv", sql=sql, check=SameRows(), goals=(FAST,))


def top(name: str, about: str, key: str) -> Workload:
    sql = f"SELECT {key}, count(*) AS n FROM hits GROUP BY {key} ORDER BY n DESC, {key} LIMIT 10"
    return replace(
        query(name, about, sql, hits=HITS),
        polars=lambda t: t.group_by(key).agg(n=pl.len()).sort("n", key, descending=[True, False]).head(10),
    )


FROM_CSV = [
    top("top-visitors", "the ten most frequent 64-bit ids", "visitor"),
    top("top-pages", "the ten most frequent URLs", "url"),
    replace(
        query(
            "latency",
            "the mean, deviation and maximum of a float, for each hour of the day",
            "SELECT extract(hour FROM ts) AS h, avg(latency) AS mean, stddev(latency) AS sd,"
            " max(latency) AS worst FROM hits GROUP BY 1",
            hits=HITS,
        ),
        polars=lambda t: t.group_by(h=pl.col("ts").dt.hour()).agg(
            mean=pl.mean("latency"), sd=pl.std("latency"), worst=pl.max("latency")
        ),
        check=SameRows(means=(2, 3, 4), places=4),
    ),
    replace(
        query(
            "hosts",
            "a count for each host, which is cut out of the URL",
            "SELECT split_part(url, '/', 3) AS host, count(*) AS n FROM hits GROUP BY 1",
            hits=HITS,
        ),
        dialects={"clickhouse": "SELECT domain(url) AS host, count(*) AS n FROM hits GROUP BY 1"},
        polars=lambda t: t.group_by(host=pl.col("url").str.split_exact("/", 2).struct[2]).agg(n=pl.len()),
    ),
    replace(
        query(
            "range-join",
            "a count for each country, whose blocks of addresses are joined by `BETWEEN`",
            "SELECT country, count(*) AS n FROM hits JOIN blocks ON ip BETWEEN lo AND hi GROUP BY country",
            hits=HITS,
            blocks=BLOCKS,
        ),
        polars=lambda t, blocks: (
            t.join_where(blocks, pl.col("ip") >= pl.col("lo"), pl.col("ip") <= pl.col("hi"))
            .group_by("country")
            .agg(n=pl.len())
        ),
    ),
]

FROM_PARQUET = [
    replace(
        each,
        name=f"{each.name}-parquet",
        about=f"`{each.name}` from Parquet",
        inputs={name: replace(table, form="parquet") for name, table in each.inputs.items()},
    )
    for each in FROM_CSV
]
