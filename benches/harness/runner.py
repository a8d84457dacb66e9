"""Times a workload's tools, as seldom as a fair result allows, and judges the outcome."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from polars.exceptions import PolarsError

from . import results
from .check import Checker, SortedInput
from .data import Store, remove
from .floor import floor
from .results import Result, Run
from .source import Source, data_files, size
from .suites import WORKLOADS
from .tools import HADOOP, Trial
from .workload import Workload

#: A peer is stopped at this many times the best peer's time so far, though never within a second.
STOP_FACTOR = 4
#: A peer is repeated only within this many times the best peer's time.
REPEAT_FACTOR = 2
#: No run longer than this many seconds is repeated.
REPEAT_SECONDS = 10


@dataclass
class Runner:
    work: Path
    programs: Path
    tools: list[str]
    rows: int | None
    scale: float
    seed: int
    repeat: int
    threads: int
    timeout: float
    #: The workloads asked for. Any other runs only as a baseline, without its peers.
    chosen: list[Workload]
    on_result: Callable[[Result], None]
    done: dict[str, Result] = field(default_factory=dict)

    def result(self, name: str) -> Result:
        """Runs a workload, unless this run of the benchmark already has."""
        if name not in self.done:
            workload = WORKLOADS[name]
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

    def inputs(self, workload: Workload, rows: int | None = None) -> dict[str, Source]:
        wanted = rows or self.rows or workload.full_rows * self.scale
        scale = min(wanted, workload.most_rows or wanted) / workload.full_rows
        store = Store(self.work / "data", self.seed, self.programs / "bykey")
        return {name: store.source(table, scale) for name, table in workload.inputs.items()}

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
            seed=self.seed,
            threads=self.threads,
            machine=machine(),
            memory_limit=workload.memory << 20 if workload.memory else None,
        )
        saved = self._saved_peers(result)
        tools = ["bykey"] if "bykey" in self.tools else []
        if not tuning:
            # The sooner the fastest peer runs, the sooner the others can be stopped.
            peers = [peer for peer in workload.peers if peer in self.tools]
            tools += sorted(
                peers, key=lambda peer: saved[peer].seconds or self.timeout if peer in saved else 0
            )
        elif saved:
            result.runs, result.saved_peers = saved, True

        # Reading the input also brings it into the page cache for whichever tool runs first.
        with self._fresh_trial(workload, inputs) as trial:
            floor([] if workload.huge else files, 0, trial.output, self.threads)
        checker = Checker(workload.check, first.csv)
        answers = {run.answer for run in result.runs.values()}
        # A tool's runs follow one another: a virtual machine is slow to give back pages that lay idle.
        for tool in tools:
            for attempt in range(1 if workload.huge else self.repeat):
                if worth_running(tool, result):
                    answers.add(self._run(tool, attempt, workload, inputs, checker, result))

        witnesses = sum(run.status == "ok" for run in result.runs.values())
        if result.bykey and isinstance(workload.check, SortedInput):
            answers.add(checker.of_sorted(files))
            witnesses += 1
        distinct = len(answers - {""})
        result.agree = distinct == 1 if distinct > 1 or witnesses > 1 else None
        return result

    def _run(
        self,
        tool: str,
        attempt: int,
        workload: Workload,
        inputs: dict[str, Source],
        checker: Checker,
        result: Result,
    ) -> str:
        """Adds one run to the result, and returns its answer if that was checked."""
        earlier = result.runs.get(tool)
        limit = min(max(1, STOP_FACTOR * result.fastest[1]), self.timeout) if result.fastest else self.timeout
        start_up = self._hadoop_start_up(workload) if tool == "hadoop" else 0
        with self._fresh_trial(workload, inputs) as trial:
            run = trial.run(tool, limit, attempt)
            if run.status == "ok":
                run.seconds = max(run.seconds - start_up, 1e-6)
                # Checking would part the later runs, so only the first and the last are checked.
                if attempt in (0, self.repeat - 1):
                    run.answer = answer(trial, tool, checker)
                if result.floor is None and workload.mode != "live":
                    written = size(data_files(trial.output))
                    remove(trial.output)
                    files = [file for source in inputs.values() for file in source.files]
                    result.floor = floor(files, written, trial.output, self.threads)
        if not earlier or (tool == "bykey" and run.status != "ok"):
            result.runs[tool] = run
        elif run.status == "ok":
            best = min(earlier, run, key=lambda run: run.seconds)
            result.runs[tool] = replace(best, peak=max(earlier.peak, run.peak), answer=earlier.answer)
        return run.answer

    def _hadoop_start_up(self, workload: Workload) -> float:
        """The seconds that Hadoop takes over the same job on ten rows."""
        # Without arguments it only sets itself up and prints its usage.
        subprocess.run([HADOOP], capture_output=True, check=False)
        with self._fresh_trial(workload, self.inputs(workload, rows=10)) as trial:
            return trial.run("hadoop", self.timeout).seconds

    def _saved_peers(self, result: Result) -> dict[str, Run]:
        def setting(result: Result) -> tuple[object, ...]:
            return result.workload, result.rows, result.input_bytes, result.seed, result.threads

        saved = results.load(self.work / "results")
        return next((other.peers for other in saved if setting(other) == setting(result)), {})


def answer(trial: Trial, tool: str, checker: Checker) -> str:
    """The output's fingerprint. One that cannot be read gets an answer that agrees with no other tool's."""
    try:
        return checker.fingerprint(trial.text(tool))
    except (OSError, subprocess.CalledProcessError, PolarsError) as error:
        return f"{tool}'s output is unreadable: {error}"


def worth_running(tool: str, result: Result) -> bool:
    run = result.runs.get(tool)
    if run is None:
        if tool == "hadoop" and not HADOOP.exists():
            print(f"SKIPPED Hadoop on {result.workload}: there is no {HADOOP}", file=sys.stderr)
            return False
        return True
    if run.status != "ok" or run.seconds > REPEAT_SECONDS or tool == "hadoop":
        return False
    return tool == "bykey" or not result.fastest or run.seconds <= REPEAT_FACTOR * result.fastest[1]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB"
