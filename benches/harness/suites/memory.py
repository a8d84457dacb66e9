"""Jobs that do not fit in their memory limit."""

from dataclasses import replace

from .. import tables
from ..check import SortedInput
from ..goals import Faster, KeepsLimit, Within
from ..workload import Workload
from .core import RECORDS, SEMI_JOIN


def in_128m(workload: Workload) -> Workload:
    return replace(
        workload,
        name=f"{workload.name}-128m",
        about=f"`{workload.name}` in 128 MiB",
        against=("duckdb", "clickhouse", "gnu"),
        memory=128,
        stats=True,
        goals=(Faster(), Within(1.5, workload.name), KeepsLimit()),
    )


RECORDS_256M = replace(
    RECORDS,
    name="records-256m",
    about="`records` in 256 MiB",
    against=(),
    answer_of="records",
    memory=256,
    stats=True,
    goals=(KeepsLimit(),),
)

SUITE = [
    in_128m(RECORDS),
    replace(
        in_128m(SEMI_JOIN),
        # ClickHouse can spill a join, but not the set behind IN.
        dialects={
            "clickhouse": "SELECT imei, wm FROM devices LEFT SEMI JOIN active USING imei ORDER BY imei"
        },
    ),
    RECORDS_256M,
    replace(
        RECORDS_256M,
        name="records-10g",
        about="ten times the rows in 256 MiB",
        inputs={"t": replace(tables.RECORDS, name="huge-records", rows=10 * tables.RECORDS.rows)},
        check=SortedInput(),
        answer_of=None,
        huge=True,
        goals=(Within(1.3, "records-256m"), KeepsLimit()),
    ),
]
