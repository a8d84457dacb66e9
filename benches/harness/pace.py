"""Decides which of the peers' runs are worth their time: their order, and when one is stopped or repeated.

A virtual machine gives idle memory back to its host, and getting it again can double a first run's time.
That cost is system time, so a first run is judged by its user time.
"""

import math
from dataclasses import dataclass

from .results import Result, Run

#: The order of the peers after the one that is expected to be the fastest.
USUAL_ORDER = ("polars", "duckdb", "clickhouse", "datafusion", "gnu", "hadoop")
#: The peers that have two ways to run, of which the job decides the faster.
TWO_WAYS = ("polars", "datafusion")
#: The seconds that a first run may spend on loading code and starting threads.
SETTLING = 0.05
#: After its second run, a peer goes on only within this many times the time to beat.
CLOSE = 1.05
#: A second way is tried if the first is within this many times the time to beat.
WORTH_ANOTHER_WAY = 1.3
#: An earlier result is a guide only within this many times as many or as few rows.
SIMILAR = 3


@dataclass(frozen=True)
class Pace:
    """How long one way of one peer may run."""

    runs: int = 1
    #: The seconds of the fastest peer so far.
    to_beat: float = math.inf

    def user_limit(self, threads: int) -> float:
        """A first run that takes more user time could not have won, even with every core busy."""
        return threads * (self.to_beat + SETTLING)

    def limit(self, peer: str) -> float:
        """The seconds after which a first run is stopped. GNU's tools have no other limit."""
        return max(1, self.to_beat * (1.5 if peer == "gnu" else 3))

    def repeats(self, times: list[float], user_share: float) -> bool:
        """Whether a peer runs again after runs of these seconds. The fastest peer always gets every run."""
        if len(times) >= self.runs:
            return False
        if len(times) == 1:
            return times[0] * user_share <= self.to_beat + SETTLING
        return min(times) <= CLOSE * self.to_beat


def ordered(peers: list[str], favourite: str | None, rows: int, saved: list[Result]) -> list[str]:
    """The sooner the fastest peer runs, the sooner the others are stopped. A saved result knows best."""
    for other in saved:
        if other.fastest and 1 / SIMILAR <= other.rows / rows <= SIMILAR:
            favourite = other.fastest[0]
    return sorted(peers, key=lambda peer: (peer != favourite, USUAL_ORDER.index(peer)))


def ways(peers: list[str]) -> list[tuple[str, bool]]:
    """Each peer, and whether it runs its second way. Those come last, when the time to beat is lowest."""
    return [(peer, False) for peer in peers] + [(peer, True) for peer in peers if peer in TWO_WAYS]


def rules_out(first_way: Run | None, to_beat: float) -> bool:
    """Whether a peer's first way was too slow for its second to be worth a try."""
    if not first_way or first_way.status == "failed":
        return False
    return first_way.status == "stopped" or first_way.seconds > WORTH_ANOTHER_WAY * to_beat


def better(first_way: Run | None, run: Run) -> Run:
    """Which of a peer's ways to keep."""
    if first_way and first_way.status == "ok" and (run.status != "ok" or run.seconds >= first_way.seconds):
        return first_way
    return run
