"""Times a workload's tools, as seldom as a fair result allows, and judges the outcome."""

import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from polars.exceptions import PolarsError

from . import pace, results, tpch
from .check import Checker, SortedInput
from .data import Store, Table
from .families import FAVOURITES
from .floor import floor, read
from .pace import Pace
from .reference import Reference
from .results import Result, Run, best_of
from .source import Source, data_files, remove, size
from .suites import WORKLOADS
from .tools import HADOOP, Trial
from .workload import Workload

#: The fingerprint of an output that is close enough to its `Reference`.
AS_DUCKDB = "the same as DuckDB's"
#: A huge workload needs this many times its input's size on disk, for its spilled rows and its output.
HUGE_ROOM = 2.1


@dataclass
class Runner:
    work: Path
    store: Store
    programs: Path
    tools: list[str]
    rows: int | None
    scale: float
    repeat: int
    threads: int
    timeout: float
    #: Whether every peer gets every run, in each of its ways.
    thorough: bool
    #: The workloads asked for. Any other runs only as a baseline, without its peers.
    chosen: list[Workload]
    on_result: Callable[[Result], None]
    done: dict[str, Result] = field(default_factory=dict)
    #: The peers' runs, by `Workload.peer_job`.
    _peer_runs: dict[Hashable, dict[str, Run]] = field(default_factory=dict, init=False)

    @property
    def _history(self) -> Path:
        """The latest result with peers of each workload and size."""
        return self.work / "history"

    def run(self, workload: Workload) -> bool:
        """Runs a workload, and says whether all is well so far."""
        try:
            self.result(workload.name)
        except subprocess.CalledProcessError as error:
            print(f"{workload.name}: its data could not be made: {error}")
            return False
        return not any(result.broken for result in self.done.values())

    def result(self, name: str) -> Result:
        """Runs a workload, unless this run of the benchmark already has."""
        if name not in self.done:
            workload = next((each for each in self.chosen if each.name == name), WORKLOADS[name])
            result = self._measure(workload, tuning=self.tools == ["bykey"] or workload not in self.chosen)
            # Known before it is judged, as a baseline may in turn be checked against this answer.
            self.done[name] = result
            if result.bykey and workload.answer_of and (other := self.result(workload.answer_of).bykey):
                result.agree = result.agree is not False and result.bykey.answer == other.answer
            if result.bykey and not result.broken:
                result.verdicts = [goal.judge(result.bykey, result, self.result) for goal in workload.goals]
            if result.peers and not result.saved_peers:
                result.save(self._history)
            self.on_result(result)
        return self.done[name]

    def prepare(self, workload: Workload) -> None:
        """Makes all that a workload needs and that does not depend on bykey's speed."""
        inputs = self.inputs(workload)
        self.sources(workload.peer_inputs, self.scale_of(workload))
        self._expected(workload, inputs, self._checker(workload, inputs))
        for name in workload.baselines:
            self.inputs(WORKLOADS[name])

    def scale_of(self, workload: Workload, rows: int | None = None) -> float:
        wanted = rows or workload.fixed_rows or self.rows or workload.full_rows * self.scale
        return min(wanted, workload.most_rows or wanted) / workload.full_rows

    def inputs(self, workload: Workload, rows: int | None = None) -> dict[str, Source]:
        return self.sources(workload.inputs, self.scale_of(workload, rows))

    def sources(self, tables: Mapping[str, Table], scale: float) -> dict[str, Source]:
        return {name: self.store.source(table, scale) for name, table in tables.items()}

    def trial(self, workload: Workload, inputs: dict[str, Source], scratch: Path) -> Trial:
        return Trial(workload, inputs, scratch, self.programs, self.threads, self.timeout)

    @contextmanager
    def _fresh_trial(self, workload: Workload, inputs: dict[str, Source]) -> Iterator[Trial]:
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.work) as scratch:
            yield self.trial(workload, inputs, Path(scratch))

    def _measure(self, workload: Workload, tuning: bool) -> Result:
        inputs = self.inputs(workload)
        result = Result(
            workload=workload.name,
            about=workload.about,
            rows=next(iter(inputs.values())).rows,
            input_rows=sum(source.rows for source in inputs.values()),
            input_bytes=size(files_of(inputs)),
            seed=self.store.seed,
            threads=self.threads,
            memory_limit=workload.memory << 20 if workload.memory else None,
        )
        saved = [each for each in results.load(self._history, workload.name) if each.threads == self.threads]
        checker = self._checker(workload, inputs)
        expected = self._expected(workload, inputs, checker)
        if "bykey" in self.tools:
            result.runs["bykey"] = self._time_bykey(workload, inputs, checker, result)
        if tuning:
            setting = (result.rows, result.input_bytes, result.seed)
            same = (other.peers for other in saved if (other.rows, other.input_bytes, other.seed) == setting)
            result.runs |= next(same, {})
            result.saved_peers = bool(result.peers)
        elif workload.peer_job in self._peer_runs:
            result.runs |= self._peer_runs[workload.peer_job]
        elif peers := [peer for peer in workload.peers if self._has(peer, workload)]:
            peers = pace.ordered(peers, FAVOURITES.get(workload.name), result.rows, saved)
            self._time_peers(peers, workload, checker, result)
            self._peer_runs[workload.peer_job] = result.peers
        answers = [each for each in (expected, *(run.answer for run in result.runs.values())) if each]
        result.agree = len(set(answers)) == 1 if len(answers) > 1 else None
        return result

    def _checker(self, workload: Workload, inputs: dict[str, Source]) -> Checker | Reference:
        first = next(iter(inputs.values()))
        if not workload.tpch_query:
            is_csv = workload.output_name.endswith(".csv")
            has_header = first.csv or (is_csv and first.form == "parquet")
            return Checker(workload.check, csv=is_csv, header=has_header)
        # DuckDB's answer comes from a run with no memory limit that is not timed.
        kept = Path(f"{first.path}.q{workload.tpch_query}")
        with self._fresh_trial(replace(workload, memory=None), inputs) as trial:
            if not kept.exists():
                run = trial.run_peer("duckdb", Pace())
                if run.status != "ok":
                    raise SystemExit(
                        f"{workload.name}: DuckDB gave no answer to check against: {run.message}"
                    )
                trial.output.rename(kept)
            return Reference(kept, tpch.order_by(trial.tpch_text or ""))

    def _expected(self, workload: Workload, inputs: dict[str, Source], checker: Checker | Reference) -> str:
        """The right answer, if it is known before any tool is timed."""
        if isinstance(checker, Reference):
            return AS_DUCKDB
        if not isinstance(workload.check, SortedInput):
            return ""
        kept = Path(f"{next(iter(inputs.values())).path}.sorted")
        if not kept.exists():
            kept.write_text(checker.of_sorted(files_of(inputs)))
        return kept.read_text()

    def _has(self, peer: str, workload: Workload) -> bool:
        if peer in self.tools and peer == "hadoop" and not HADOOP.exists():
            print(f"SKIPPED Hadoop on {workload.name}: there is no {HADOOP}", file=sys.stderr)
            return False
        return peer in self.tools

    def _time_bykey(
        self, workload: Workload, inputs: dict[str, Source], checker: Checker | Reference, result: Result
    ) -> Run:
        """The runs follow each other at once, so that each finds the memory that the last one freed."""
        if workload.huge and shutil.disk_usage(self.work).free < (room := HUGE_ROOM * result.input_bytes):
            return Run("failed", message=f"it needs {room / 1e9:.0f} GB of free disk under {self.work}")
        read(files_of(inputs), self.threads)
        runs: list[Run] = []
        while True:
            with self._fresh_trial(workload, inputs) as trial:
                runs.append(trial.run_bykey())
                if runs[-1].status != "ok":
                    return runs[-1]
                if workload.huge or len(runs) == self.repeat:
                    run = replace(best_of(runs), answer=answer(trial, "bykey", checker))
                    if workload.peers and workload.mode != "live":
                        written = size(data_files(trial.output))
                        remove(trial.output)
                        result.floor = floor(files_of(inputs), written, trial.output, self.threads)
                    return run

    def _time_peers(
        self, peers: list[str], workload: Workload, checker: Checker | Reference, result: Result
    ) -> None:
        """Adds the peers' runs to the result."""
        inputs = self.sources(workload.peer_inputs, self.scale_of(workload))
        if workload.peers_read_tsv or "bykey" not in self.tools:
            read(files_of(inputs), self.threads)
        for peer, other_way in pace.ways(peers):
            earlier = result.runs.get(peer)
            to_beat = result.fastest[1] if result.fastest else math.inf
            if peer == workload.rival:
                to_beat = earlier.seconds if earlier and earlier.status == "ok" else math.inf
            if not self.thorough and pace.rules_out(earlier, to_beat):
                continue
            with self._fresh_trial(workload, inputs) as trial:
                run = trial.run_peer(
                    peer, Pace(self.repeat, math.inf if self.thorough else to_beat), other_way
                )
                if run.status == "ok" and peer == "hadoop":
                    run.seconds = max(run.seconds - self._hadoop_start_up(workload), 1e-6)
                # Checking takes as long as a run, so only the times that may count are checked.
                if run.status == "ok" and (self.thorough or run.seconds < to_beat):
                    run.answer = answer(trial, peer, checker)
            if isinstance(checker, Reference) and run.answer not in ("", AS_DUCKDB):
                run = Run("failed", message=f"wrong answer: {run.answer}")
            result.runs[peer] = pace.better(earlier, run)

    def _hadoop_start_up(self, workload: Workload) -> float:
        """The seconds that Hadoop takes over the same job on ten rows."""
        with self._fresh_trial(workload, self.inputs(workload, rows=10)) as trial:
            return trial.run_peer("hadoop", Pace()).seconds


def files_of(inputs: Mapping[str, Source]) -> list[Path]:
    return [file for source in inputs.values() for file in source.files]


def answer(trial: Trial, tool: str, checker: Checker | Reference) -> str:
    """The output's fingerprint. One that cannot be read gets an answer that agrees with no other tool's."""
    try:
        if isinstance(checker, Reference):
            return checker.difference(trial.text(tool), strict=tool == "bykey") or AS_DUCKDB
        return checker.fingerprint(trial.text(tool))
    except (OSError, subprocess.CalledProcessError, PolarsError) as error:
        return f"{tool}'s output is unreadable: {error}"
