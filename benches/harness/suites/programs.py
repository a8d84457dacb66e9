"""The graph programs that no command can stand in for."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..goals import FAST, Within
from ..tables import FIRST_DAY
from ..workload import Workload

WEEK = range(1, 8)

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


def retention_sql(first_wm: str, days: str, bit: str) -> str:
    """From a dialect's first `wm`, its set of days as bits, and its test of bit `{}` of that set."""
    returns = ", ".join(
        f"CASE WHEN cohort + {later} < {tables.DAYS}"
        f" THEN sum({bit.format(f'(cohort + {later})')}) END AS day_{later}"
        for later in WEEK
    )
    return f"""
        SELECT cohort + {FIRST_DAY} AS since, channel, count(*) AS devices, {returns}
        FROM (SELECT imei, min(day) - {FIRST_DAY} AS cohort, {first_wm} AS channel FROM seen GROUP BY imei) c
        LEFT JOIN (SELECT imei, {days} AS days FROM active GROUP BY imei) a ON c.imei = a.imei
        GROUP BY cohort, channel ORDER BY since, channel
    """


def retention(seen: pl.LazyFrame, active: pl.LazyFrame) -> pl.LazyFrame:
    bit = pl.lit(2).pow(pl.col("day") - FIRST_DAY)
    days = active.group_by("imei").agg(days=bit.bitwise_or())
    # The rows are in the order of their days.
    cohorts = seen.unique("imei", keep="first").join(days, on="imei", how="left")
    returns = [
        pl.when(pl.col("day").first() - FIRST_DAY + later < tables.DAYS)
        .then((pl.col("days") & (bit * 2**later) != 0).sum())
        .alias(f"day_{later}")
        for later in WEEK
    ]
    return cohorts.group_by("day", "wm").agg(pl.len(), *returns).sort("day", "wm")


DAYS_AS_BITS, BIT = f"bit_or(1 << (day - {FIRST_DAY}))", "(coalesce(days, 0) >> {}) & 1"

SUITE = [
    Workload(
        "sessions",
        "the graph program that cuts visits into sessions, against window functions",
        {"t": tables.VISITS},
        "sessions {t} {out} --gap 30m",
        sql=SESSIONS_SQL,
        polars=sessions,
        goals=(FAST, Within(1.2, "sessions-command", "A graph program's time, over the nearest command's")),
    ).sized(3_000_000),
    Workload(
        "sessions-command",
        "the nearest command: each user's first and last time and count, in time order",
        {"t": tables.VISITS},
        "bykey group {t} -k 1 --order-by 2:time --agg first:2,last:2,count -o {out}",
        sql="SELECT uid, min(ts), max(ts), count(*) FROM t GROUP BY uid ORDER BY uid",
        polars=lambda t: t.group_by("uid").agg(a=pl.min("ts"), b=pl.max("ts"), n=pl.len()).sort("uid"),
        goals=(FAST,),
    ).sized(3_000_000),
    Workload(
        "retention",
        "the graph program that follows ten days of cohorts; peers read each input as one file",
        {"seen": replace(tables.DAILY_ALL, form="days"), "active": replace(tables.DAILY_ACTIVE, form="days")},
        "retention {seen} {active} {out}",
        sql=retention_sql("arg_min(wm, day)", DAYS_AS_BITS, BIT),
        dialects={
            "datafusion": retention_sql("first_value(wm ORDER BY day)", DAYS_AS_BITS, BIT),
            "clickhouse": retention_sql(
                "argMin(wm, day)",
                f"groupBitOr(bitShiftLeft(toUInt32(1), day - {FIRST_DAY}))",
                "bitTest(days, {})",
            ),
        },
        polars=retention,
        peers_read_tsv=True,
        goals=(FAST,),
    ),
]
