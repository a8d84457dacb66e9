"""The cost of processes and encryption, and how the work spreads over many workers."""

from dataclasses import replace

from ..goals import Within
from ..workload import Workload
from .core import RECORDS, SEMI_JOIN


def spread(workload: Workload) -> list[Workload]:
    name = workload.name
    alone = replace(workload, against=(), answer_of=name, goals=())
    return [
        *(
            replace(
                alone,
                name=f"{name}-w{count}",
                about=f"`{name}` on {count} workers",
                workers=count,
                stats=True,
            )
            for count in (2, 8, 32)
        ),
        replace(
            alone,
            name=f"{name}-processes",
            about="on two processes of one worker",
            mode="processes",
            workers=1,
            goals=(Within(1.3, f"{name}-w2"),),
        ),
        replace(
            alone,
            name=f"{name}-hosts",
            about="the same over encrypted TCP on loopback",
            mode="hosts",
            workers=1,
            goals=(Within(1.6, f"{name}-w2"),),
        ),
    ]


SUITE = [*spread(RECORDS), *spread(SEMI_JOIN)]
