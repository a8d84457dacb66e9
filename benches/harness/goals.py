"""The goals that a workload can have. Each judges a run of bykey that finished."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .results import Result, Run, Verdict

#: Gives another workload's result from this run of the benchmark.
Lookup = Callable[[str], Result]

RATIO = "The ratio"


class Goal(Protocol):
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict: ...


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as the fastest peer."""

    factor: float
    measure: str = RATIO

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        return Verdict(self.measure, result.ratio, "at least", self.factor)


#: The goal of every workload that has no other ratio to meet.
FAST = Faster(3)


@dataclass(frozen=True)
class Within:
    """At most `factor` times bykey's time a row on another workload."""

    factor: float
    baseline: str
    measure: str | None = None
    #: The figure to judge in place of the run's time.
    figure: str | None = None

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        other, seconds = lookup(self.baseline), run.figures[self.figure] if self.figure else run.seconds
        times = (seconds / result.rows) / (other.bykey.seconds / other.rows) if other.bykey else None
        measure = self.measure or f"Time a row, over that of `{self.baseline}`"
        return Verdict(measure, times, "at most", self.factor)


@dataclass(frozen=True)
class CpuWithin:
    """At most `factor` times bykey's CPU time on another workload of the same rows."""

    factor: float
    baseline: str
    measure: str

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        other = lookup(self.baseline).bykey
        times = run.cpu / other.cpu if other and other.cpu else None
        return Verdict(self.measure, times, "at most", self.factor)


@dataclass(frozen=True)
class FigureUnder:
    """One of the figures that come from `--stats` is at most `bound`."""

    figure: str
    bound: float
    unit: str
    measure: str

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        return Verdict(self.measure, run.figures.get(self.figure), "at most", self.bound, self.unit)


@dataclass(frozen=True)
class StartsQuickly:
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        return Verdict("A job on 1,000 rows, start-up included", run.seconds * 1000, "at most", 10, " ms")


@dataclass(frozen=True)
class Lean:
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        times = run.peak / (1.3 * result.input_bytes + 16 * result.input_rows)
        return Verdict("Peak memory, over 1.3 times the input plus 16 bytes a row", times, "at most", 1)


@dataclass(frozen=True)
class KeepsLimit:
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        assert result.memory_limit
        return Verdict("Peak memory, over `--memory`", run.peak / result.memory_limit, "at most", 1)


@dataclass(frozen=True)
class SmallState:
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        times = run.figures["state"] / result.input_bytes
        return Verdict("Live: the memory of a waiting job, over its input's size", times, "at most", 2)


FIRST_EPOCH = "Live: the first epoch's time, over the batch job's"
