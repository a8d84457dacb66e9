"""The goals that a workload can have. Each judges a run of bykey that finished."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .results import JUDGED_PAST, Result, Run, Verdict

#: Gives another workload's result from this run of the benchmark.
Lookup = Callable[[str], Result]


class Goal(Protocol):
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict: ...


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as the fastest peer, where that takes more than `past_seconds`."""

    factor: float = 2
    past_seconds: float = 0

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        text = f"≥ {self.factor:g}x"
        if not result.fastest or not result.ratio:
            return Verdict(text, None)
        if result.fastest[1] <= self.past_seconds:
            return Verdict(f"{text} past {self.past_seconds:g} s", None)
        return Verdict(text, result.ratio >= self.factor)


#: The goal of every workload that has no other ratio to meet.
FAST = Faster(past_seconds=JUDGED_PAST)


@dataclass(frozen=True)
class Within:
    """At most `factor` times bykey's time a row on another workload."""

    factor: float
    baseline: str
    #: The figure to judge in place of the run's time.
    figure: str | None = None

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        other = lookup(self.baseline)
        if not other.bykey:
            return Verdict(f"≤ {self.factor:g}x {self.baseline}", None)
        seconds = run.figures[self.figure] if self.figure else run.seconds
        times = (seconds / result.rows) / (other.bykey.seconds / other.rows)
        text = f"{self.figure or 'time'} {times:.2f}x {self.baseline} ≤ {self.factor:g}x"
        return Verdict(text, times <= self.factor)


@dataclass(frozen=True)
class Under:
    seconds: float

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        return Verdict(f"< {self.seconds * 1000:g} ms", run.seconds < self.seconds)


@dataclass(frozen=True)
class Lean:
    """Peak memory of at most 1.3 times the input and 16 bytes a row."""

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        bound = 1.3 * result.input_bytes + 16 * result.input_rows
        return Verdict(f"peak ≤ {bound / 2**20:,.0f} MiB", run.peak <= bound)


@dataclass(frozen=True)
class KeepsLimit:
    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        assert result.memory_limit
        return Verdict(f"peak ≤ {result.memory_limit >> 20} MiB", run.peak <= result.memory_limit)


@dataclass(frozen=True)
class SmallState:
    """A live job that waits holds at most `factor` times its input's bytes."""

    factor: float

    def judge(self, run: Run, result: Result, lookup: Lookup) -> Verdict:
        times = run.figures["state"] / result.input_bytes
        return Verdict(f"state {times:.2f}x input ≤ {self.factor:g}x", times <= self.factor)
