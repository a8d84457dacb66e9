"""Sorts and joins in memory, and the two programs that wrap them."""

from dataclasses import replace

from .. import tables
from ..check import SameRows
from ..goals import FAST, Lean, Within
from ..workload import Workload

GOALS = (FAST, Lean())
#: "As fast as", with room for the noise between two runs.
AS_FAST = 1.1

INTEGERS = Workload(
    "integers",
    "signed 32-bit numbers, descending",
    {"t": tables.INTEGERS},
    "bykey sort {t} -k 1:num:desc -o {out}",
    sql="SELECT n FROM t ORDER BY n DESC",
    polars=lambda t: t.sort("n", descending=True),
    gnu="{sort} -s -nr {t} > {out}",
    goals=GOALS,
)
RECORDS = Workload(
    "records",
    "100-byte rows by a random 10-byte key",
    {"t": tables.RECORDS},
    "bykey sort {t} -k 1 -o {out}",
    sql="SELECT * FROM t ORDER BY k",
    polars=lambda t: t.sort("k"),
    gnu="{sort} {t} > {out}",
    check=SameRows(keys=(1,)),
    goals=GOALS,
)
LINES = Workload(
    "lines",
    "URLs with a long shared prefix",
    {"t": tables.URLS},
    "bykey sort {t} -o {out}",
    sql="SELECT url FROM t ORDER BY url",
    polars=lambda t: t.sort("url"),
    gnu="{sort} {t} > {out}",
    goals=GOALS,
).sized(5_000_000)
SECONDARY = Workload(
    "secondary",
    "events by a skewed user, then time descending",
    {"t": tables.EVENTS},
    "bykey sort {t} -k 1:num,2:num:desc -o {out}",
    sql="SELECT * FROM t ORDER BY uid, ts DESC",
    polars=lambda t: t.sort("uid", "ts", descending=[False, True]),
    gnu="{sort} -s -k1,1n -k2,2nr {t} > {out}",
    goals=GOALS,
).sized(5_000_000)
SEMI_JOIN = Workload(
    "semi-join",
    "devices that are among a quarter as many active ones, ordered",
    {"devices": tables.DEVICES, "active": tables.ACTIVE},
    "bykey join {devices} {active} -k 1 --how semi -o {out}",
    sql="SELECT * FROM devices WHERE imei IN (SELECT imei FROM active) ORDER BY imei",
    polars=lambda devices, active: devices.join(active, on="imei", how="semi").sort("imei"),
    gnu="{sort} -u {active} > {temp}/active && {sort} {devices} | join -t '\t' - {temp}/active > {out}",
    goals=GOALS,
)
INNER_JOIN = Workload(
    "inner-join",
    "the same inputs, a row for each match",
    SEMI_JOIN.inputs,
    "bykey join {devices} {active} -k 1 -o {out}",
    sql="SELECT d.imei, d.wm FROM devices d JOIN active a ON d.imei = a.imei ORDER BY d.imei",
    polars=lambda devices, active: devices.join(active, on="imei").sort("imei"),
    gnu="{sort} {active} > {temp}/active && {sort} {devices} | join -t '\t' - {temp}/active > {out}",
    goals=GOALS,
)

SUITE = [
    INTEGERS,
    RECORDS,
    LINES,
    SECONDARY,
    SEMI_JOIN,
    INNER_JOIN,
    Workload(
        "integers-parts",
        "`integers` into three synced parts",
        INTEGERS.inputs,
        "bykey sort {t} -k 1:num:desc -o {out} --parts 3",
        answer_of="integers",
    ),
    replace(
        INTEGERS,
        name="number_sort",
        about="the program for that job",
        bykey="number_sort {out} {t} --parts 3",
        goals=(FAST, Within(AS_FAST, "integers-parts"), Lean()),
    ),
    Workload(
        "semi-join-parts",
        "`semi-join` into three synced hash parts",
        SEMI_JOIN.inputs,
        "bykey join {devices} {active} -k 1 --how semi -o {out} --parts 3",
        view="bykey sort {out}",
        answer_of="semi-join",
    ),
    replace(
        SEMI_JOIN,
        name="imei_join",
        about="the program for that job",
        bykey="imei_join {devices} {active} {out} --parts 3",
        view="bykey sort {out}",
        goals=(FAST, Within(AS_FAST, "semi-join-parts"), Lean()),
    ),
]
