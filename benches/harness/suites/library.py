"""The library's table API, against the same job as commands that pass files."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..goals import FAST, Within
from ..workload import Workload

THREE_STAGES = Workload(
    "three-stages",
    "a join, a group and a sort in one dataflow, through the table API",
    {"events": tables.EVENTS, "users": tables.USERS},
    "examples/spending {events} {users} {out}",
    sql="SELECT name, count(*) AS n, sum(amount) AS total FROM events e JOIN users u ON e.uid = u.uid"
    " GROUP BY name ORDER BY total DESC, name",
    polars=lambda events, users: (
        events.join(users, on="uid")
        .group_by("name")
        .agg(n=pl.len(), total=pl.col("amount").cast(pl.Int64).sum())
        .sort("total", "name", descending=[True, False])
    ),
    goals=(FAST, Within(1, "three-commands")),
)

THREE_COMMANDS = replace(
    THREE_STAGES,
    name="three-commands",
    about="the same job as three commands that pass files",
    bykey="bykey join {events} {users} -k 1 --select 5,4 -o {temp}/joined.tsv"
    " && bykey group {temp}/joined.tsv -k 1 --agg count,sum:2 -o {temp}/grouped.tsv"
    " && bykey sort {temp}/grouped.tsv -k 3:num:desc -o {out}",
    against=(),
    answer_of="three-stages",
    goals=(),
)

SUITE = [THREE_STAGES, THREE_COMMANDS]
