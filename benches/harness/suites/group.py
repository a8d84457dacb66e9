"""Grouping, secondary sort and reducers."""

import polars as pl

from .. import tables
from ..goals import Faster, Within
from ..workload import Workload
from .core import SECONDARY

EVENTS = {"t": tables.EVENTS}

SESSIONS_SQL = """
    SELECT uid, min(ts) AS opened, max(ts) AS closed, count(*) AS events
    FROM (
        SELECT uid, ts, sum(opens) OVER (PARTITION BY uid ORDER BY ts) AS visit
        FROM (
            SELECT uid, ts,
                CASE WHEN ts > lag(ts) OVER (PARTITION BY uid ORDER BY ts) + INTERVAL '30' MINUTE
                THEN 1 ELSE 0 END AS opens
            FROM t
        ) AS marked
    ) AS numbered
    GROUP BY uid, visit ORDER BY uid, opened
"""


def sessions(events: pl.LazyFrame) -> pl.LazyFrame:
    user, time = pl.col("uid"), pl.col("ts")
    opens = (user != user.shift()) | (time.diff() > pl.duration(minutes=30))
    return (
        events.select(user, time)
        .sort(user, time)
        .group_by(opens.fill_null(True).cum_sum().set_sorted().alias("visit"), maintain_order=True)
        .agg(user.first(), opened=time.first(), closed=time.last(), events=pl.len())
        .drop("visit")
    )


COUNT_MAX = Workload(
    "count-max",
    "`count` and `max` for each of a twentieth as many skewed users",
    EVENTS,
    "bykey group {t} -k 1:num --agg count,max:4 -o {out}",
    sql="SELECT uid, count(*), max(amount) FROM t GROUP BY uid ORDER BY uid",
    polars=lambda t: t.group_by("uid").agg(pl.len(), pl.max("amount")).sort("uid"),
    goals=(Faster(),),
)

SUITE = [
    Workload(
        "top-3",
        "each user's latest three events",
        EVENTS,
        "bykey group {t} -k 1:num --order-by 2:num:desc --first 3 -o {out}",
        sql="SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY uid ORDER BY ts DESC) <= 3"
        " ORDER BY uid, ts DESC",
        dialects={"clickhouse": "SELECT * FROM t ORDER BY uid, ts DESC LIMIT 3 BY uid"},
        polars=lambda t: t.sort("uid", "ts", descending=[False, True]).filter(
            pl.col("uid").ne_missing(pl.col("uid").shift(3))
        ),
        goals=(Faster(),),
    ),
    COUNT_MAX,
    Workload(
        "count-few",
        "a count over five keys",
        EVENTS,
        "bykey group {t} -k 3 --agg count -o {out}",
        sql="SELECT action, count(*) FROM t GROUP BY action ORDER BY action",
        polars=lambda t: t.group_by("action").len().sort("action"),
        goals=(Faster(),),
    ),
    Workload(
        "count-unique",
        "a count over nearly unique keys",
        {
            "t": tables.keyed(
                "nearly-unique", lambda b: tables.imeis(b.below(10 * b.total), b.seed), rows=10**7
            )
        },
        "bykey group {t} -k 1 --agg count -o {out}",
        sql="SELECT k, count(*) FROM t GROUP BY k ORDER BY k",
        polars=lambda t: t.group_by("k").len().sort("k"),
        goals=(Faster(),),
    ),
    Workload(
        "sessions",
        "the program, against window functions",
        {"t": tables.VISITS},
        "sessions {t} {out} --gap 30m",
        sql=SESSIONS_SQL,
        polars=sessions,
        goals=(Faster(), Within(1.2, "sessions-command")),
    ),
    Workload(
        "sessions-command",
        "the nearest command: each user's first and last time and count, in time order",
        {"t": tables.VISITS},
        "bykey group {t} -k 1 --order-by 2:time --agg first:2,last:2,count -o {out}",
        sql="SELECT uid, min(ts), max(ts), count(*) FROM t GROUP BY uid ORDER BY uid",
        polars=lambda t: t.group_by("uid").agg(a=pl.min("ts"), b=pl.max("ts"), n=pl.len()).sort("uid"),
    ),
    Workload(
        "exec-cat",
        "`secondary` through a streaming reducer",
        SECONDARY.inputs,
        "bykey group {t} -k 1:num --order-by 2:num:desc --exec cat -o {out}",
        answer_of="secondary",
        goals=(Within(1.3, "secondary"),),
    ),
]
