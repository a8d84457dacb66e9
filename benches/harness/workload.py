"""What a workload is: inputs, one job spelled for each tool, how to compare answers, and goals."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from .check import Check, SameBytes
from .data import Table
from .goals import CpuWithin, Goal, Within

SQL_PEERS = ("duckdb", "datafusion", "clickhouse")
PEERS = ("polars", *SQL_PEERS, "gnu", "hadoop")


@dataclass(frozen=True)
class Workload:
    """A row of the results. In commands, `{out}` is the output, `{temp}` a folder and `{NAME}` an input."""

    name: str
    about: str
    inputs: Mapping[str, Table]
    #: The program and its arguments, without the running flags. Several commands are joined by ` && `.
    bykey: str
    #: The output's name, whose extensions pick its format and codec. By default it has the input's format.
    output: str | None = None
    #: The column that makes the output a directory for each of its values.
    partition_by: str | None = None

    #: A query over the inputs' names, for every SQL peer that `dialects` gives no other.
    sql: str | None = None
    dialects: Mapping[str, str] = field(default_factory=dict)
    #: The number of the TPC-H query that all peers run, and that `{query}` stands for. The answers are then
    #: compared with DuckDB's, and `check` is not used.
    tpch_query: int | None = None
    #: Takes the inputs in order, as lazy frames.
    polars: Callable[..., pl.LazyFrame] | None = None
    #: A shell line, in which `{sort}` is GNU sort with its threads and memory.
    gnu: str | None = None
    #: The arguments of `hadoop-oracle`.
    hadoop: str | None = None
    #: The peers that take part, of those that the job is spelled for.
    against: tuple[str, ...] = PEERS
    #: A peer that is timed in full even where another is faster.
    rival: str | None = None
    #: Whether the peers get the same rows as plain TSV, as they cannot read the inputs' form.
    peers_read_tsv: bool = False

    check: Check = field(default_factory=SameBytes)
    #: A bykey command that turns its own or Hadoop's `{out}` into the text to check.
    view: str | None = None
    #: A workload whose answer this one must give, in place of running the peers again.
    answer_of: str | None = None
    goals: tuple[Goal, ...] = ()

    #: Every tool's limit, in MiB.
    memory: int | None = None
    #: bykey's workers a process, where that is not the benchmark's thread count.
    workers: int | None = None
    #: How bykey runs: as one process, behind `cat`, as two local or two TCP processes, as a live job, or as a
    #: call of the Python module on `sql`.
    mode: Literal["plain", "pipe", "processes", "hosts", "live", "python"] = "plain"
    #: Whether to show the counts of `--stats`.
    stats: bool = False
    #: The most rows at any size, where the peers would outgrow memory.
    most_rows: int | None = None
    #: The rows at every size, where their count is the point.
    fixed_rows: int | None = None
    #: Runs only once.
    huge: bool = False

    def sized(self, rows: int) -> "Workload":
        """The same job with `rows` in its first input at full size."""
        scale = rows / self.full_rows
        return replace(
            self, inputs={name: replace(each, rows=each.rows_at(scale)) for name, each in self.inputs.items()}
        )

    @property
    def full_rows(self) -> int:
        """The first input's rows at full size; the other inputs scale with it."""
        return next(iter(self.inputs.values())).rows

    @property
    def output_name(self) -> str:
        return self.output or ("out.csv" if next(iter(self.inputs.values())).form == "csv" else "out.tsv")

    @property
    def peer_inputs(self) -> Mapping[str, Table]:
        if not self.peers_read_tsv:
            return self.inputs
        return {name: replace(table, form="tsv") for name, table in self.inputs.items()}

    @property
    def peer_job(self) -> Hashable:
        """Equal for workloads that ask the same of the peers, which are then timed only once."""
        tables = tuple((each.name, each.rows, each.form, each.files) for each in self.peer_inputs.values())
        spellings = (*(self.query(peer) for peer in SQL_PEERS), self.polars, self.gnu, self.hadoop)
        setting = (self.against, self.output_name, self.check, self.memory, self.most_rows, self.tpch_query)
        return tables, spellings, setting, self.mode == "live", self.partition_by, self.fixed_rows

    @property
    def peers(self) -> list[str]:
        spelled = {"polars": self.polars, "gnu": self.gnu, "hadoop": self.hadoop}
        return [peer for peer in self.against if self.tpch_query or spelled.get(peer, self.query(peer))]

    @property
    def baselines(self) -> list[str]:
        """The workloads that must run for this one to be checked and judged."""
        goals = [goal.baseline for goal in self.goals if isinstance(goal, Within | CpuWithin)]
        return [*goals, self.answer_of] if self.answer_of else goals

    def query(self, peer: str) -> str | None:
        return self.dialects.get(peer, self.sql)
