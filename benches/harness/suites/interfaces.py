"""Two jobs through each of bykey's interfaces, at full size and on 1,000 rows."""

import shlex
from dataclasses import replace

from ..workload import Workload
from .core import SEMI_JOIN
from .library import THREE_COMMANDS, THREE_STAGES
from .sql import table_flags

SMALL_ROWS = 1000


def through(job: Workload, title: str, query: str, **commands: tuple[str, str]) -> list[Workload]:
    """`commands` gives each interface's words and command line. All must give the answer of `job`."""
    sql = f"bykey sql {shlex.quote(query)} {table_flags(list(job.inputs))} --no-header -o {{out}}"
    commands |= {"sql": ("a query", sql), "python": ("that query from Python", sql)}
    workloads = []
    for interface, (words, command) in commands.items():
        full = Workload(
            f"{job.name}-by-{interface}",
            f"{title}, as {words}",
            job.inputs,
            command,
            sql=query,
            against=(),
            answer_of=f"{job.name}-by-{'sql' if interface == 'command' else 'command'}",
            mode="python" if interface == "python" else "plain",
        )
        small = replace(full, name=on_few_rows(full.name), answer_of=on_few_rows(full.answer_of or ""))
        workloads += [full, replace(small, fixed_rows=SMALL_ROWS)]
    return workloads


def on_few_rows(name: str) -> str:
    return f"{name}-{SMALL_ROWS}"


SUITE = [
    *through(
        SEMI_JOIN,
        "`semi-join`",
        "SELECT * FROM devices WHERE c1 IN (SELECT c1 FROM active) ORDER BY c1",
        command=("a command", SEMI_JOIN.bykey),
        program=("a graph program", "imei_join {devices} {active} {out}"),
    ),
    *through(
        THREE_STAGES,
        "a join, a group and a sort",
        "SELECT u.c2, count(*), sum(e.c4) AS total FROM events e JOIN users u ON e.c1 = u.c1"
        " GROUP BY u.c2 ORDER BY total DESC, u.c2",
        command=("three commands that pass files", THREE_COMMANDS.bykey),
        library=("a Rust program on the table API", THREE_STAGES.bykey),
    ),
]
