"""Parquet, ORC, JSON Lines and partition directories."""

from dataclasses import replace

import polars as pl

from .. import tables, tpch
from ..check import SameRows
from ..data import DATES, Table
from ..goals import FAST, Within
from ..source import Form
from ..tables import M
from ..workload import Workload
from .core import INNER_JOIN, SECONDARY, SEMI_JOIN
from .group import COUNT_MAX
from .sql import tpch_query

#: Each job's command on columns that have names and types.
COMMANDS = {
    SECONDARY.name: "bykey sort {t} -k uid,ts:desc -o {out}",
    SEMI_JOIN.name: "bykey join {devices} {active} -k imei --how semi -o {out}",
    INNER_JOIN.name: "bykey join {devices} {active} -k imei -o {out}",
    COUNT_MAX.name: "bykey group {t} -k uid --agg count,max:amount -o {out}",
}
KINDS = {
    SECONDARY.name: "`secondary`",
    SEMI_JOIN.name: "`semi-join`",
    INNER_JOIN.name: "an ordered inner join",
    COUNT_MAX.name: "`count-max`",
}


def stored(job: Workload, form: Form, title: str) -> Workload:
    return replace(
        job,
        name=f"{form}-{job.name}",
        about=f"{KINDS[job.name]}, {title}",
        inputs={name: replace(table, form=form) for name, table in job.inputs.items()},
        bykey=COMMANDS[job.name],
        output="out.jsonl" if form == "jsonl" else "out.parquet",
        gnu=None,
        goals=(FAST,),
    )


JSONL, ORC = "JSON Lines to JSON Lines", "from a directory of ORC files to Parquet"

SHOP_EVENTS = Table(
    "shop-events",
    10 * M,
    {**tables.EVENTS.columns, "shop": "int32"},
    lambda b: [*tables.events(b), b.below(1000)],
    "parquet",
)

YEAR = replace(tables.EVENTS, name="year", rows=len(DATES) * 200_000, form="dates")
DAY = DATES[len(DATES) // 2]

SUITE = [
    *(
        stored(job, "parquet", "Parquet to Parquet").sized(10 * M)
        for job in [SECONDARY, SEMI_JOIN, INNER_JOIN]
    ),
    stored(SECONDARY, "jsonl", JSONL).sized(4 * M),
    stored(INNER_JOIN, "jsonl", JSONL).sized(6 * M),
    stored(COUNT_MAX, "jsonl", JSONL).sized(10 * M),
    stored(SECONDARY, "orc", ORC).sized(7 * M),
    stored(INNER_JOIN, "orc", ORC).sized(8 * M),
    stored(COUNT_MAX, "orc", ORC).sized(40 * M),
    Workload(
        "csv-to-parquet",
        "`cat` of CSV into Parquet; the peers are told the types",
        {"t": replace(tables.EVENTS, form="csv")},
        "bykey cat {t} --header -o {out}",
        output="out.parquet",
        sql="SELECT * FROM t",
        polars=lambda t: t,
        check=SameRows(),
        goals=(FAST,),
    ),
    Workload(
        "partition-by",
        "`--partition-by` into 1,000 directories of Parquet",
        {"t": SHOP_EVENTS},
        "bykey cat {t} --partition-by shop --output-format parquet -o {out}",
        output="out.parquet",
        partition_by="shop",
        sql="SELECT * FROM t",
        polars=lambda t: t,
        check=SameRows(),
        goals=(FAST,),
    ),
    Workload(
        "one-day",
        "`secondary` on one of 365 partitions of Parquet, chosen by a condition",
        {"t": YEAR},
        f"bykey sort {{t}} --where \"dt = '{DAY}'\" -k uid,ts:desc --select uid,ts,action,amount -o {{out}}",
        output="out.parquet",
        sql=f"SELECT uid, ts, action, amount FROM t WHERE dt = '{DAY}' ORDER BY uid, ts DESC",
        polars=lambda t: t.filter(pl.col("dt") == DAY).drop("dt").sort("uid", "ts", descending=[False, True]),
        goals=(Within(1.2, "day-alone", "Time on one of 365 partitions, over that on its directory alone"),),
    ),
    Workload(
        "day-alone",
        "`one-day` with that partition's directory as the input",
        {"t": YEAR},
        f"bykey sort {{t}}/dt={DAY} -k uid,ts:desc -o {{out}}",
        output="out.parquet",
        answer_of="one-day",
    ),
]


def from_parquet(query: Workload) -> Workload:
    return replace(
        query,
        name=f"{query.name}-parquet",
        about=f"{query.about} from Parquet",
        inputs={name: replace(table, form="parquet") for name, table in query.inputs.items()},
        output="out.csv",
        rival="datafusion",
        goals=(),
    )


TPCH = [from_parquet(tpch_query(number)) for number in tpch.NUMBERS]
