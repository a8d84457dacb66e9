"""What a workload is: inputs, one job spelled for each tool, how to compare answers, and goals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from .check import Check, SameBytes
from .data import Table
from .goals import Goal

SQL_PEERS = ("duckdb", "datafusion", "clickhouse")
PEERS = ("polars", *SQL_PEERS, "gnu", "hadoop")


@dataclass(frozen=True)
class Workload:
    """One row of the results. In commands, `{out}` is the output and `{NAME}` the input of that name."""

    name: str
    about: str
    inputs: Mapping[str, Table]
    #: The program and its arguments, without the running flags.
    bykey: str

    #: A query over the inputs' names, for every SQL peer that `dialects` gives no other.
    sql: str | None = None
    dialects: Mapping[str, str] = field(default_factory=dict)
    #: Takes the inputs in order, as lazy frames.
    polars: Callable[..., pl.LazyFrame] | None = None
    #: A shell line, in which `{sort}` is GNU sort with its threads and memory, and `{temp}` a directory.
    gnu: str | None = None
    #: The arguments of `hadoop-oracle`.
    hadoop: str | None = None
    #: The peers that take part, of those that the job is spelled for.
    against: tuple[str, ...] = PEERS

    check: Check = field(default_factory=SameBytes)
    #: A bykey command that turns `{out}` into the text to check.
    view: str | None = None
    #: A workload whose answer this one must give, in place of running the peers again.
    answer_of: str | None = None
    goals: tuple[Goal, ...] = ()

    #: Every tool's limit, in MiB.
    memory: int | None = None
    #: bykey's workers a process, where that is not the benchmark's thread count.
    workers: int | None = None
    #: How bykey runs: as one process, behind `cat`, as two local or two TCP processes, or as a live job.
    mode: Literal["plain", "pipe", "processes", "hosts", "live"] = "plain"
    #: Whether to show the counts of `--stats`.
    stats: bool = False
    #: The most rows that `--rows` or `--scale` may ask for, where rows are huge or their count is the point.
    most_rows: int | None = None
    #: Runs once, only when named, and deletes its data afterwards.
    huge: bool = False

    @property
    def full_rows(self) -> int:
        """The first input's rows at full size; the other inputs scale with it."""
        return next(iter(self.inputs.values())).rows

    @property
    def peers(self) -> list[str]:
        spelled = {"polars": self.polars, "gnu": self.gnu, "hadoop": self.hadoop}
        return [peer for peer in self.against if spelled.get(peer, self.query(peer))]

    def query(self, peer: str) -> str | None:
        return self.dialects.get(peer, self.sql)
