"""What was measured, and its JSON files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal


@dataclass
class Run:
    """One tool's best time on one workload."""

    status: Literal["ok", "failed", "stopped"]
    #: For a stopped run, the least that it would have taken.
    seconds: float = 0.0
    #: Resident bytes.
    peak: int = 0
    #: User and system seconds, of all threads and processes.
    cpu: float = 0.0
    #: The runs that this is the best of.
    count: int = 1
    #: Why it failed.
    message: str = ""
    #: The fingerprint of its output, if that was checked.
    answer: str = ""
    #: For a peer that has two ways, whether this is the second.
    other_way: bool = False
    #: What else it measured, such as a live job's first epoch.
    figures: dict[str, float] = field(default_factory=dict)


def best_of(runs: list[Run]) -> Run:
    """The fastest run with the least CPU time and the highest peak of all, or else the first failure."""
    if failure := next((run for run in runs if run.status != "ok"), None):
        return failure
    best = min(runs, key=lambda run: run.seconds)
    peak, cpu = max(run.peak for run in runs), min(run.cpu for run in runs)
    return Run("ok", best.seconds, peak, cpu, len(runs), other_way=best.other_way, figures=best.figures)


@dataclass
class Verdict:
    """A goal, and how near a run came to it."""

    #: What is measured. The page gives one line to all the verdicts that share this text and the bound.
    measure: str
    #: None where it could not be measured.
    value: float | None
    side: Literal["at least", "at most"]
    bound: float
    unit: str = "x"

    @property
    def met(self) -> bool | None:
        if self.value is None:
            return None
        return self.value >= self.bound if self.side == "at least" else self.value <= self.bound


@dataclass
class Result:
    workload: str
    about: str
    rows: int
    #: The rows and bytes of all inputs.
    input_rows: int = 0
    input_bytes: int = 0
    seed: int = 1
    threads: int = 0
    #: In bytes.
    memory_limit: int | None = None
    floor: float | None = None
    runs: dict[str, Run] = field(default_factory=dict)
    #: Whether the peers' runs come from an earlier result.
    saved_peers: bool = False
    #: None where there was no second answer to compare.
    agree: bool | None = None
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def bykey(self) -> Run | None:
        """bykey's run, if it finished."""
        run = self.runs.get("bykey")
        return run if run and run.status == "ok" else None

    @property
    def peers(self) -> dict[str, Run]:
        return {tool: run for tool, run in self.runs.items() if tool != "bykey"}

    @property
    def fastest(self) -> tuple[str, float] | None:
        """The fastest peer that finished, even past the memory limit, and its seconds."""
        finished = [(tool, run.seconds) for tool, run in self.peers.items() if run.status == "ok"]
        return min(finished, key=lambda peer: peer[1], default=None)

    @property
    def ratio(self) -> float | None:
        if self.bykey and self.fastest and self.agree:
            return self.fastest[1] / self.bykey.seconds
        return None

    @property
    def broken(self) -> bool:
        """Whether bykey failed or the answers differ."""
        return self.agree is False or ("bykey" in self.runs and not self.bykey)

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        write_json(directory / f"{self.workload}.{self.rows}.json", asdict(self))


def write_json(path: Path, value: object) -> None:
    """An interrupted run leaves no half of a file."""
    staged = path.with_suffix(".staged")
    staged.write_text(json.dumps(value, indent=1))
    staged.rename(path)


def load(directory: Path, workload: str = "*") -> list[Result]:
    results = []
    for path in sorted(directory.glob(f"{workload}.*.json")):
        fields = json.loads(path.read_text())
        fields["runs"] = {tool: Run(**run) for tool, run in fields["runs"].items()}
        fields["verdicts"] = [Verdict(**verdict) for verdict in fields["verdicts"]]
        results.append(Result(**fields))
    return results
