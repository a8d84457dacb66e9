"""What was measured, and its JSON files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

#: A ratio is judged only where the fastest peer takes longer than this many seconds.
JUDGED_PAST = 0.5
SWEEP_SIZES = (1000, 1_000_000, 30_000_000)


@dataclass
class Run:
    """One tool's best time on one workload."""

    status: Literal["ok", "failed", "stopped", "left out"]
    #: For a stopped run, how long it was given; for a peer that was left out, how long it would need.
    seconds: float = 0.0
    #: Resident bytes.
    peak: int = 0
    #: Why it failed.
    message: str = ""
    #: The fingerprint of its output.
    answer: str = ""
    #: For a peer that has two ways, whether this is the second.
    other_way: bool = False
    #: What else it measured, such as a live job's first epoch.
    figures: dict[str, float] = field(default_factory=dict)


@dataclass
class Verdict:
    text: str
    #: None where the goal could not be judged.
    met: bool | None


@dataclass
class Result:
    workload: str
    rows: int
    #: The rows and bytes of all inputs.
    input_rows: int
    input_bytes: int
    seed: int
    threads: int
    machine: str
    #: In bytes.
    memory_limit: int | None
    #: The size of the sweep that this is part of. `rows` is less where the input was capped.
    sweep: int | None = None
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
    def judged(self) -> bool:
        return self.fastest is not None and self.fastest[1] > JUDGED_PAST

    @property
    def broken(self) -> bool:
        """Whether bykey failed or the answers differ."""
        return self.agree is False or ("bykey" in self.runs and not self.bykey)

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        size = f"sweep-{self.sweep}" if self.sweep else self.rows
        (directory / f"{self.workload}-{size}.json").write_text(json.dumps(asdict(self), indent=1))


def load(directory: Path, workload: str | None = None) -> list[Result]:
    results = []
    for path in directory.glob(f"{workload or ''}*.json"):
        fields = json.loads(path.read_text())
        fields["runs"] = {tool: Run(**run) for tool, run in fields["runs"].items()}
        fields["verdicts"] = [Verdict(**verdict) for verdict in fields["verdicts"]]
        results.append(Result(**fields))
    return [result for result in results if workload in (None, result.workload)]
