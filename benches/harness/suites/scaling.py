"""What many cores and hosts would show, measured by counts and CPU time, which two cores do not hide."""

from dataclasses import replace

import numpy as np

from .. import tables
from ..data import Block, Cells, Table
from ..goals import CpuWithin, FigureUnder, Goal, Within
from ..workload import Workload
from .core import RECORDS, SEMI_JOIN
from .group import COUNT_MAX

SERIAL = FigureUnder("serial", 3, "%", "The share of CPU time that only one thread can spend")
EVEN = FigureUnder("busiest", 2, "x", "A key with half the rows: the busiest of 16 workers, over the mean")


def spread(job: Workload, more_workers: tuple[int, ...] = ()) -> list[Workload]:
    alone, baseline = replace(job, against=(), answer_of=job.name, stats=True), f"{job.name}-w2"

    def on_workers(count: int, *goals: Goal) -> Workload:
        about = f"`{job.name}` on {count} workers"
        return replace(alone, name=f"{job.name}-w{count}", about=about, workers=count, goals=goals)

    return [
        on_workers(2, SERIAL),
        *map(on_workers, more_workers),
        on_workers(64, CpuWithin(1.3, baseline, "CPU time on 64 workers, over that on 2"), SERIAL),
        replace(
            alone,
            name=f"{job.name}-processes",
            about=f"`{job.name}` on two processes of one worker",
            mode="processes",
            workers=1,
            goals=(Within(1.3, baseline, "Time on two processes, over that on two threads"),),
        ),
        replace(
            alone,
            name=f"{job.name}-hosts",
            about="the same over TLS on loopback",
            mode="hosts",
            workers=1,
            goals=(Within(1.6, baseline, "Time on two processes over TLS, over that on two threads"),),
        ),
    ]


def hot_rows(block: Block) -> list[Cells]:
    """Half of the rows have the key of device 0."""
    devices = np.where(block.below(2) == 0, 0, block.below(block.total))
    return [tables.imeis(devices, block.seed), block.below(100_000)]


HOT = Table("hot-key", 5 * tables.M, {"imei": "text", "amount": "int32"}, hot_rows)


def skewed(name: str, what: str, command: str, **others: Table) -> list[Workload]:
    """The job on 16 workers, and on the one worker whose answer it must give."""
    about = f"{what} where one key has half the rows"
    one = Workload(f"{name}-w1", f"{about}, on one worker", {"t": HOT, **others}, command, workers=1)
    about += ", on 16 workers"
    return [
        replace(one, name=name, about=about, workers=16, stats=True, answer_of=one.name, goals=(EVEN,)),
        one,
    ]


SUITE = [
    *spread(RECORDS, more_workers=(8, 32)),
    *spread(SEMI_JOIN),
    *spread(COUNT_MAX),
    *skewed("hot-sort", "a sort", "bykey sort {t} -k 1 -o {out}"),
    *skewed(
        "hot-join",
        "an ordered join",
        "bykey join {t} {devices} -k 1 -o {out}",
        devices=replace(tables.DEVICES, rows=HOT.rows),
    ),
    *skewed("hot-group", "a count and a sum", "bykey group {t} -k 1 --agg count,sum:2 -o {out}"),
]
