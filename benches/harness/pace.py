"""Decides which runs are worth their time: the peers' order, when one is stopped, and what is repeated."""

import math
from dataclasses import dataclass

from .peer import TWO_WAYS
from .results import Result, Run

#: With no earlier result to go by, the peer that is most often the fastest goes first.
USUAL_ORDER = ("clickhouse", "duckdb", "polars", "datafusion", "gnu", "hadoop")
#: A peer is neither stopped nor left out while the best takes less than this many seconds.
SHORT_SECONDS = 1
#: A peer's second way is tried within this many times the best peer's time.
OTHER_WAY_FACTOR = 2
#: With fewer rows, a result says little of which way is faster.
TELLING_ROWS = 1_000_000
#: A time is scaled up to at most this many times its rows.
MOST_GROWTH = 10


@dataclass(frozen=True)
class Effort:
    """The factors are multiples of the best peer's time so far."""

    #: A peer is stopped here.
    stop: float
    #: A peer gets a second run within the first of these, and later runs within the second.
    repeat: tuple[float, float]
    #: No tool is repeated once its runs have taken this many seconds.
    seconds: float
    #: A peer is left out if its time on fewer rows, scaled to these, is past this.
    leave_out: float = math.inf


THOROUGH = Effort(stop=3, repeat=(1.5, 1.15), seconds=8)
THRIFTY = Effort(stop=1.05, repeat=(1.15, 1.05), seconds=3, leave_out=1.15)


class Pace:
    """Paces the runs that fill in `result`, guided by the workload's saved result of the nearest size."""

    def __init__(self, effort: Effort, result: Result, saved: list[Result]) -> None:
        def distance(other: Result) -> tuple[float, bool]:
            return abs(math.log(other.rows / result.rows)), other.sweep is not None

        # A sweep's stopped peers have no time of their own, so only a smaller sweep guides, as a last resort.
        guides = [other for other in saved if other.fastest and other.sweep is None] or [
            other for other in saved if other.fastest and other.rows < result.rows
        ]
        guide = min(guides, key=distance, default=None)
        self._effort, self._result = effort, result
        self._earlier = guide.peers if guide else {}
        self._growth = result.rows / guide.rows if guide else math.inf
        self._knows_way = effort is THRIFTY and guide is not None and guide.rows >= TELLING_ROWS

    def ordered(self, peers: list[str]) -> list[str]:
        """The sooner the fastest peer runs, the sooner the others can be stopped."""

        def rank(peer: str) -> tuple[float, int]:
            run = self._earlier.get(peer)
            return run.seconds if run and run.status != "failed" else math.inf, USUAL_ORDER.index(peer)

        return sorted(peers, key=rank)

    def left_out(self, tool: str) -> Run | None:
        """What to record for a peer that cannot be expected to be the fastest."""
        if tool not in self._earlier or not 1 <= self._growth <= MOST_GROWTH or self._best < SHORT_SECONDS:
            return None
        expected = self._earlier[tool].seconds * self._growth
        return Run("left out", expected) if expected > self._effort.leave_out * self._best else None

    @property
    def limit(self) -> float:
        return max(SHORT_SECONDS, self._effort.stop * self._best)

    def other_way(self, tool: str, attempt: int) -> bool:
        """A peer starts with the way that was faster before, tries the other, and keeps to the better."""
        run = (self._result.runs if attempt else self._earlier).get(tool)
        return tool in TWO_WAYS and (run is not None and run.other_way) != (attempt == 1)

    def repeats(self, tool: str, attempt: int, spent: float) -> bool:
        """Whether a tool gets another run after `attempt` runs that took `spent` seconds."""
        run = self._result.runs[tool]
        if run.status != "ok" or tool == "hadoop":
            return False
        if attempt == 1 and tool in TWO_WAYS and not self._knows_way:
            return run.seconds <= OTHER_WAY_FACTOR * self._best
        near = tool == "bykey" or run.seconds <= self._effort.repeat[attempt > 1] * self._best
        return near and spent < self._effort.seconds

    @property
    def _best(self) -> float:
        return self._result.fastest[1] if self._result.fastest else math.inf
