"""Times a workload's tools, as seldom as a fair result allows, and judges the outcome."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from polars.exceptions import PolarsError

from . import results, tpch
from .check import Checker, SortedInput
from .data import Store, Table, remove
from .floor import floor
from .pace import THOROUGH, THRIFTY, Pace
from .peer import TWO_WAYS
from .reference import Reference
from .results import Result, Run
from .source import Source, data_files, size
from .suites import WORKLOADS
from .tools import HADOOP, Trial
from .warm import warm
from .workload import Workload

#: The fingerprint of an output that is close enough to its `Reference`.
AS_DUCKDB = "the same as DuckDB's"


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
    #: The workloads asked for. Any other runs only as a baseline, without its peers.
    chosen: list[Workload]
    on_result: Callable[[Result], None]
    #: The size of the sweep that this run is, if it is one.
    sweep: int | None = None
    done: dict[str, Result] = field(default_factory=dict)
    #: The peers' runs, by `Workload.peer_job`.
    _peer_runs: dict[Hashable, dict[str, Run]] = field(default_factory=dict, init=False)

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
            tuning = self.tools == ["bykey"] or workload not in self.chosen
            inputs = self.inputs(workload)
            try:
                result = self._measure(workload, inputs, tuning)
            finally:
                for source in inputs.values() if workload.huge else ():
                    remove(Path(source.path))
            # Known before it is judged, as a baseline may in turn be checked against this answer.
            self.done[name] = result
            if result.bykey and workload.answer_of and (other := self.result(workload.answer_of).bykey):
                result.agree = result.agree is not False and result.bykey.answer == other.answer
            if result.bykey and not result.broken:
                result.verdicts = [goal.judge(result.bykey, result, self.result) for goal in workload.goals]
            result.save(self.work / ("tuning" if tuning else "results"))
            self.on_result(result)
        return self.done[name]

    def scale_of(self, workload: Workload, rows: int | None = None) -> float:
        wanted = rows or self.rows or workload.full_rows * self.scale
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

    def _measure(self, workload: Workload, inputs: dict[str, Source], tuning: bool) -> Result:
        first = next(iter(inputs.values()))
        files = [file for source in inputs.values() for file in source.files]
        result = Result(
            workload=workload.name,
            rows=first.rows,
            input_rows=sum(source.rows for source in inputs.values()),
            input_bytes=size(files),
            seed=self.store.seed,
            threads=self.threads,
            machine=machine(),
            memory_limit=workload.memory << 20 if workload.memory else None,
            sweep=self.sweep,
        )
        saved = [
            other
            for other in results.load(self.work / "results", workload.name)
            if other.threads == self.threads
        ]
        pace = Pace(THRIFTY if self.sweep else THOROUGH, result, saved)
        checker: Checker | Reference
        if workload.tpch_query:
            checker, answers = self._reference(workload, inputs), {AS_DUCKDB}
        else:
            checker = Checker(workload.check, csv=workload.output_name.endswith(".csv"), header=first.csv)
            answers = set()
        if "bykey" in self.tools:
            answers |= self._time(["bykey"], workload, inputs, checker, pace, result)
        if tuning:
            setting = (result.rows, result.input_bytes, result.seed)
            same = (other.peers for other in saved if (other.rows, other.input_bytes, other.seed) == setting)
            result.runs |= next(same, {})
            result.saved_peers = bool(result.peers)
        elif workload.peer_job in self._peer_runs:
            result.runs |= self._peer_runs[workload.peer_job]
        elif peers := pace.ordered([peer for peer in workload.peers if self._has(peer, workload)]):
            sources = self.sources(workload.peer_inputs, self.scale_of(workload))
            answers |= self._time(peers, workload, sources, checker, pace, result)
            self._peer_runs[workload.peer_job] = result.peers
        answers |= {run.answer for run in result.runs.values()}

        witnesses = sum(run.status == "ok" for run in result.runs.values()) + isinstance(checker, Reference)
        if result.bykey and isinstance(checker, Checker) and isinstance(workload.check, SortedInput):
            answers.add(checker.of_sorted(files))
            witnesses += 1
        distinct = len(answers - {""})
        result.agree = distinct == 1 if distinct > 1 or witnesses > 1 else None
        return result

    def _reference(self, workload: Workload, inputs: dict[str, Source]) -> Reference:
        """DuckDB's answer to a TPC-H query, from a run with no memory limit that is not timed."""
        with self._fresh_trial(replace(workload, memory=None), inputs) as trial:
            run = trial.run("duckdb", self.timeout)
            if run.status != "ok":
                raise SystemExit(f"{workload.name}: DuckDB gave no answer to check against: {run.message}")
            return Reference(trial.output, tpch.order_by(trial.tpch_text or ""))

    def _has(self, peer: str, workload: Workload) -> bool:
        if peer in self.tools and peer == "hadoop" and not HADOOP.exists():
            print(f"SKIPPED Hadoop on {workload.name}: there is no {HADOOP}", file=sys.stderr)
            return False
        return peer in self.tools

    def _time(
        self,
        tools: list[str],
        workload: Workload,
        inputs: dict[str, Source],
        checker: Checker | Reference,
        pace: Pace,
        result: Result,
    ) -> set[str]:
        """Adds the tools' runs to the result, and returns the answers that were checked."""
        answers = set()
        files = [file for source in inputs.values() for file in source.files]
        # Reading the input brings it into the page cache for whichever tool runs first.
        with self._fresh_trial(workload, inputs) as trial:
            floor([] if workload.huge else files, 0, trial.output, self.threads)
        for tool in tools:
            if left_out := pace.left_out(tool):
                result.runs[tool] = left_out
                continue
            start_up = self._hadoop_start_up(workload) if tool == "hadoop" else 0
            spent = 0.0
            for attempt in range(1 if workload.huge else self.repeat):
                if attempt and not pace.repeats(tool, attempt, spent):
                    break
                with self._fresh_trial(workload, inputs) as trial:
                    warm(result.input_bytes, self.threads)
                    start = time.perf_counter()
                    run = trial.run(tool, min(pace.limit, self.timeout), pace.other_way(tool, attempt))
                    spent += time.perf_counter() - start
                    if run.status == "ok":
                        run.seconds = max(run.seconds - start_up, 1e-6)
                        if self._checks(tool, attempt):
                            run.answer = answer(trial, tool, checker)
                        if (
                            isinstance(checker, Reference)
                            and tool != "bykey"
                            and run.answer not in ("", AS_DUCKDB)
                        ):
                            run = Run("failed", message=f"wrong answer: {run.answer}")
                        if result.floor is None and workload.mode != "live":
                            written = size(data_files(trial.output))
                            remove(trial.output)
                            warm(result.input_bytes, self.threads)
                            result.floor = floor(files, written, trial.output, self.threads)
                answers.add(run.answer)
                record(result, tool, run)
        return answers

    def _checks(self, tool: str, attempt: int) -> bool:
        """The first run of each way is checked and, outside a sweep, bykey's last."""
        last = tool == "bykey" and attempt == self.repeat - 1 and not self.sweep
        return attempt == 0 or (attempt == 1 and tool in TWO_WAYS) or last

    def _hadoop_start_up(self, workload: Workload) -> float:
        """The seconds that Hadoop takes over the same job on ten rows."""
        # Without arguments it only sets itself up and prints its usage.
        subprocess.run([HADOOP], capture_output=True, check=False)
        with self._fresh_trial(workload, self.inputs(workload, rows=10)) as trial:
            return trial.run("hadoop", self.timeout).seconds


def record(result: Result, tool: str, run: Run) -> None:
    """Keeps a tool's best time and highest peak, or any failure of bykey."""
    earlier = result.runs.get(tool)
    if not earlier or (tool == "bykey" and run.status != "ok"):
        result.runs[tool] = run
    elif run.status == "ok":
        best = min(earlier, run, key=lambda run: run.seconds)
        result.runs[tool] = replace(best, peak=max(earlier.peak, run.peak), answer=earlier.answer)


def answer(trial: Trial, tool: str, checker: Checker | Reference) -> str:
    """The output's fingerprint. One that cannot be read gets an answer that agrees with no other tool's."""
    try:
        if isinstance(checker, Reference):
            return checker.difference(trial.text(tool), strict=tool == "bykey") or AS_DUCKDB
        return checker.fingerprint(trial.text(tool))
    except (OSError, subprocess.CalledProcessError, PolarsError) as error:
        return f"{tool}'s output is unreadable: {error}"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB"
