"""Jobs that do not fit in their memory limit."""

from dataclasses import replace

from .. import tables
from ..check import SameRows, SortedInput
from ..goals import FAST, KeepsLimit, Within
from ..workload import Workload
from .core import RECORDS, SEMI_JOIN

SPILLING_PEERS = ("duckdb", "clickhouse", "gnu")


def in_128m(workload: Workload) -> Workload:
    return replace(
        workload,
        name=f"{workload.name}-128m",
        about=f"`{workload.name}` in 128 MiB",
        against=SPILLING_PEERS,
        memory=128,
        stats=True,
        goals=(
            FAST,
            Within(1.5, workload.name, "In 128 MiB: the time, over that with no limit"),
            KeepsLimit(),
        ),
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
    Workload(
        "keep-order-128m",
        "`join --keep-order` in 128 MiB, with 290 MB on each side, against joins in any order",
        {"earlier": tables.snapshot(0), "later": tables.snapshot(1)},
        "bykey join {earlier} {later} -k 1 --keep-order -o {out}",
        sql="SELECT e.imei, e.wm, l.wm AS now FROM earlier e JOIN later l ON e.imei = l.imei",
        gnu="{sort} {later} > {temp}/later && {sort} {earlier} | join -t '\t' - {temp}/later > {out}",
        against=SPILLING_PEERS,
        check=SameRows(),
        memory=128,
        stats=True,
        goals=(FAST, KeepsLimit()),
    ),
    RECORDS_256M,
    replace(
        RECORDS_256M,
        name="records-10g",
        about="`records` at ten times the rows, 10 GB, in 256 MiB",
        inputs={"t": replace(tables.RECORDS, name="huge-records", rows=10 * tables.RECORDS.rows)},
        check=SortedInput(),
        answer_of=None,
        huge=True,
        goals=(
            Within(1.3, "records-256m", "In 256 MiB: the time a gigabyte at 10 GB, over that at 1 GB"),
            KeepsLimit(),
        ),
    ),
]
