"""Grouping, secondary sort and reducers."""

import polars as pl

from .. import tables
from ..check import SameRows
from ..goals import FAST, Faster, Within
from ..workload import Workload
from .core import SECONDARY

EVENTS = {"t": tables.EVENTS}
LOG = {"t": tables.LOG}
SCHEMA = f"--schema {','.join(tables.EVENTS.columns)}"

COUNT_DISTINCT = "SELECT action, count(DISTINCT uid) FROM t GROUP BY action"
RUNNING_SUM = (
    "SELECT uid, ts, row_number() OVER w AS n, sum(amount) OVER w AS total FROM t"
    " WINDOW w AS (PARTITION BY uid ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
)

COUNT_MAX = Workload(
    "count-max",
    "`count` and `max` for each of a twentieth as many skewed users",
    EVENTS,
    "bykey group {t} -k 1:num --agg count,max:4 -o {out}",
    sql="SELECT uid, count(*), max(amount) FROM t GROUP BY uid ORDER BY uid",
    polars=lambda t: t.group_by("uid").agg(pl.len(), pl.max("amount")).sort("uid"),
    goals=(Faster(4),),
).sized(20_000_000)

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
        goals=(FAST,),
    ).sized(5_000_000),
    Workload(
        "first-3",
        "each user's first three events in a log, with no `--order-by`",
        LOG,
        "bykey group {t} -k 1:num --first 3 -o {out}",
        sql="SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY uid ORDER BY ts) <= 3 ORDER BY uid, ts",
        dialects={"clickhouse": "SELECT * FROM t ORDER BY uid, ts LIMIT 3 BY uid"},
        polars=lambda t: t.sort("uid", maintain_order=True).filter(
            pl.col("uid").ne_missing(pl.col("uid").shift(3))
        ),
        goals=(FAST,),
    ).sized(15_000_000),
    COUNT_MAX,
    Workload(
        "count-few",
        "a count over five keys",
        EVENTS,
        "bykey group {t} -k 3 --agg count -o {out}",
        sql="SELECT action, count(*) FROM t GROUP BY action ORDER BY action",
        polars=lambda t: t.group_by("action").len().sort("action"),
        goals=(FAST,),
    ).sized(40_000_000),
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
        goals=(FAST,),
    ).sized(5_000_000),
    Workload(
        "distinct",
        "`distinct` amounts for each user",
        LOG,
        "bykey group {t} -k 1:num --agg distinct:4 -o {out}",
        sql="SELECT uid, count(DISTINCT amount) FROM t GROUP BY uid ORDER BY uid",
        polars=lambda t: t.group_by("uid").agg(pl.n_unique("amount")).sort("uid"),
        goals=(FAST,),
    ).sized(15_000_000),
    Workload(
        "sum-mean",
        "`sum` and `mean` for each of 800,000 pairs of shop and item",
        {"t": tables.SALES},
        "bykey group {t} -k 2:num,3 --agg sum:4,mean:4 -o {out}",
        sql="SELECT shop, item, sum(price), avg(price) FROM t GROUP BY shop, item ORDER BY shop, item",
        polars=lambda t: (
            t.group_by("shop", "item").agg(pl.sum("price"), mean=pl.mean("price")).sort("shop", "item")
        ),
        check=SameRows(keys=(1, 2), means=(4,)),
        goals=(FAST,),
    ).sized(10_000_000),
    Workload(
        "first-last",
        "each user's `first` and `last` amount in a log",
        LOG,
        "bykey group {t} -k 1:num --agg first:4,last:4 -o {out}",
        sql="SELECT uid, argMin(amount, ts), argMax(amount, ts) FROM t GROUP BY uid ORDER BY uid",
        dialects={
            "datafusion": "SELECT uid, first_value(amount ORDER BY ts), last_value(amount ORDER BY ts)"
            " FROM t GROUP BY uid ORDER BY uid"
        },
        polars=lambda t: t.group_by("uid").agg(a=pl.first("amount"), b=pl.last("amount")).sort("uid"),
        goals=(FAST,),
    ).sized(15_000_000),
    Workload(
        "count-distinct",
        "`count(DISTINCT ...)` of the users for each of five actions",
        EVENTS,
        f"bykey sql '{COUNT_DISTINCT}' --table t={{t}} {SCHEMA} -o {{out}}",
        sql=COUNT_DISTINCT,
        polars=lambda t: t.group_by("action").agg(pl.n_unique("uid")),
        check=SameRows(),
        goals=(FAST,),
    ).sized(20_000_000),
    Workload(
        "running-sum",
        "window functions: each event's number and running total among its user's",
        EVENTS,
        f"bykey sql '{RUNNING_SUM}' --table t={{t}} {SCHEMA} -o {{out}}",
        sql=RUNNING_SUM,
        polars=lambda t: t.sort("uid", "ts").select(
            "uid",
            "ts",
            n=pl.cum_count("ts").over("uid"),
            total=pl.col("amount").cast(pl.Int64).cum_sum().over("uid"),
        ),
        check=SameRows(),
        goals=(FAST,),
    ).sized(5_000_000),
    Workload(
        "exec-cat",
        "`secondary` through a streaming reducer",
        SECONDARY.inputs,
        "bykey group {t} -k 1:num --order-by 2:num:desc --exec cat -o {out}",
        answer_of="secondary",
        goals=(Within(1.3, "secondary"),),
    ),
]
