"""`bykey sql`: TPC-H's queries, and queries that equal a command."""

import shlex
from dataclasses import replace

from .. import tables, tpch
from ..goals import KeepsLimit, StartsQuickly, Within
from ..workload import SQL_PEERS, Workload
from .core import SECONDARY
from .formats import SUITE as FORMATS
from .group import COUNT_MAX
from .real import SUITE as REAL


def tpch_query(number: int, scale: int = 1) -> Workload:
    inputs = {table.name: replace(table, rows=scale * table.rows) for table in tpch.TABLES}
    return Workload(
        f"q{number}",
        f"TPC-H query {number}",
        inputs,
        f"bykey sql {{query}} {table_flags(list(inputs))} -o {{out}}",
        tpch_query=number,
        against=("polars", *SQL_PEERS),
    )


def table_flags(names: list[str]) -> str:
    return " ".join(f"--table {name}={{{name}}}" for name in names)


def as_query(command: Workload) -> Workload:
    """The peers' query for a `command`, run by bykey. Tables without a header must have the same columns."""
    assert command.sql
    first = next(iter(command.inputs.values()))
    schema = "" if first.form == "csv" else f" --schema {','.join(first.columns)}"
    return replace(
        command,
        name=f"{command.name}-sql",
        about=f"`{command.name}` as a query",
        bykey=f"bykey sql {shlex.quote(command.sql)} {table_flags(list(command.inputs))}{schema} -o {{out}}",
        against=(),
        answer_of=command.name,
        goals=(Within(1.1, command.name),),
    )


TPCH = [tpch_query(number) for number in tpch.NUMBERS]
TPCH_64M = [
    replace(
        each,
        name=f"{each.name}-64m",
        about=f"{each.about} in 64 MiB",
        against=(),
        memory=64,
        goals=(KeepsLimit(),),
    )
    for each in TPCH
]
TPCH_SF10 = [
    replace(
        tpch_query(number, scale=10),
        name=f"q{number}-sf10",
        about=f"TPC-H query {number} at scale 10 in 512 MiB",
        against=(),
        memory=512,
        goals=(Within(1.5, f"q{number}"), KeepsLimit()),
    )
    for number in tpch.NUMBERS
]

OTHERS = {each.name: each for each in [*FORMATS, *REAL]}
SUITE = [
    *map(as_query, [SECONDARY, COUNT_MAX, OTHERS["csv-sort"], OTHERS["csv-join"], OTHERS["tpch-group"]]),
    replace(
        as_query(
            replace(
                COUNT_MAX,
                inputs={"t": replace(tables.EVENTS, rows=1000)},
                sql="SELECT uid, count(*), max(amount) FROM t WHERE amount > 10 GROUP BY uid ORDER BY uid",
                polars=None,
            )
        ),
        name="sql-start-up",
        about="a small query, with bykey's start-up and without the peers'",
        against=SQL_PEERS,
        answer_of=None,
        goals=(StartsQuickly(),),
        fixed_rows=1000,
    ),
]
