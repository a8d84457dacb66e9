"""What is timed on each store, and the goals."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

from ..check import Checker, hash_bytes
from ..data import Store
from ..pace import Pace, better, rules_out, ways
from ..process import run_self_timed, run_shell
from ..report import NAMES, seconds
from ..results import Result, Run, Verdict, best_of
from ..source import remove
from ..suites.core import RECORDS, SEMI_JOIN
from ..tools import quote
from ..workload import Workload
from .peer import PEERS, Job
from .proxy import delaying
from .servers import S3, STREAMS, Server

WORKLOADS = (RECORDS, SEMI_JOIN)
DELAY = 0.030
#: The goals: the most against the local job or a copy, the least against a peer, the most with the
#: delay, and the fewest requests for small objects that wait at once.
AS_LOCAL, FASTER, DELAYED, IN_FLIGHT = 1.3, 2, 1.3, 16


@dataclass
class Prepared:
    """A workload's inputs as directories of files, and what bykey makes of them on the local disk."""

    workload: Workload
    inputs: dict[str, Path]
    #: The result, cut into files for a parallel copy.
    pieces: Path
    checker: Checker
    answer: str
    local: float


@dataclass
class Suite:
    scratch: Path
    store: Store
    programs: Path
    scale: float
    objects: int
    repeat: int
    threads: int
    timeout: float
    has_failed: bool = False

    def prepare(self, workload: Workload) -> Prepared:
        directory, inputs = self.scratch / workload.name, {}
        for name, table in workload.inputs.items():
            inputs[name] = cut(Path(self.store.source(table, self.scale).path), directory / name, STREAMS)
        output, checker = self.scratch / "out.tsv", Checker(workload.check, csv=False, header=False)

        def run() -> Run:
            remove(output)
            return self._bykey(workload.bykey.format(out=quote(output), **quoted(inputs)))

        local = self._best(run)
        if local.status != "ok":
            raise SystemExit(f"{workload.name} failed on the local disk: {local.message}")
        self._show(f"{workload.name} local", local)
        pieces = cut(output, directory / "result", STREAMS)
        return Prepared(workload, inputs, pieces, checker, checker.fingerprint(output), local.seconds)

    def run_on(self, label: str, server: Server, job: Prepared, with_delay: bool) -> Result:
        """Times the job from and to the store, beside a copy of as many bytes."""
        title = f"{job.workload.name} {label}"
        for name, directory in job.inputs.items():
            server.upload(directory, name)

        def copy() -> Run:
            taken = server.read(list(job.inputs)) + server.upload(job.pieces, "copy")
            server.remove("copy")
            return Run("ok", taken)

        floor = self._best(copy, most=2)
        self._show(f"{title}: parallel copy", floor)
        run = self._on_store(server, job)
        times = run.seconds / max(floor.seconds, job.local)
        self._show(title, run, f"{times:.2f}x the larger of local and copy ≤ {AS_LOCAL}x", times <= AS_LOCAL)
        result = Result(
            workload=f"{job.workload.name}-{label.lower()}",
            about=f"`{job.workload.name}` from and to {label}",
            rows=next(iter(job.workload.inputs.values())).rows_at(self.scale),
            runs={"bykey": run},
            agree=run.status == "ok" or None,
        )
        if run.status == "ok":
            measure = f"{label}: the time, over that of a plain copy or of the local job if that is longer"
            result.verdicts.append(Verdict(measure, times, "at most", AS_LOCAL))
        if isinstance(server, S3):
            if with_delay:
                self._with_delay(title, server, job)
            self._against_peers(title, server, job, result)
        for name in job.inputs:
            server.remove(name)
        return result

    def small_objects(self, server: S3) -> None:
        source = self.store.source(RECORDS.inputs["t"], 10 * self.objects / RECORDS.full_rows)
        directory = cut(Path(source.path), self.scratch / "small", self.objects)
        title, output = f"{self.objects:,} small objects S3", self.scratch / "out.tsv"
        server.upload(directory, "small")
        remove(directory)

        def run(endpoint: str) -> Run:
            remove(output)
            ran = self._bykey(f"bykey cat {server.url('small')} -o {quote(output)}", endpoint)
            is_wrong = ran.status == "ok" and hash_bytes([output]) != hash_bytes(source.files)
            return Run("failed", message="wrong answer") if is_wrong else ran

        self._show(f"{title}: parallel copy", Run("ok", server.read(["small"])))
        self._show(title, self._best(lambda: run(server.endpoint)))
        with delaying(server.endpoint, DELAY) as endpoint:
            slow = self._best(lambda: run(endpoint))
        waiting = self.objects * DELAY / (slow.seconds or 1)
        goal = f"{waiting:.0f}x as fast as one request at a time ≥ {IN_FLIGHT}x"
        self._show(f"{title}, +{DELAY * 1000:g} ms", slow, goal, waiting >= IN_FLIGHT)

    def _with_delay(self, title: str, server: S3, job: Prepared) -> None:
        """The proxy takes some of the cores, so the run to compare with goes through it too."""
        with delaying(server.endpoint, 0) as endpoint:
            near = self._on_store(server, job, endpoint)
        self._show(f"{title}, +0 ms", near)
        with delaying(server.endpoint, DELAY) as endpoint:
            far = self._on_store(server, job, endpoint)
        times = far.seconds / (near.seconds or 1)
        self._show(
            f"{title}, +{DELAY * 1000:g} ms", far, f"{times:.2f}x +0 ms ≤ {DELAYED}x", times <= DELAYED
        )

    def _against_peers(self, title: str, server: S3, job: Prepared, result: Result) -> None:
        for peer, other_way in ways(list(PEERS)):
            earlier = result.runs.get(peer)
            pace = Pace(self.repeat, result.fastest[1] if result.fastest else math.inf)
            if rules_out(earlier, pace.to_beat):
                continue
            run = self._peer(server, job, peer, other_way, pace)
            self._show(f"{title}: {NAMES[peer]}", run, is_bykey=False)
            result.runs[peer] = better(earlier, run)
        if result.bykey and result.fastest and result.ratio:
            goal = f"{result.ratio:.2f}x as fast as {NAMES[result.fastest[0]]} ≥ {FASTER}x"
            self._show(title, result.bykey, goal, result.ratio >= FASTER)
            result.verdicts.append(Verdict("S3: the ratio", result.ratio, "at least", FASTER))

    def _peer(self, server: S3, job: Prepared, peer: str, other_way: bool, pace: Pace) -> Run:
        workload, path, temp = job.workload, self.scratch / "job.json", self.scratch / "temp"
        inputs = {name: (server.url(name), list(table.columns)) for name, table in workload.inputs.items()}
        sql, output = workload.query(peer) or "", server.url(f"out/{peer}-{other_way}.tsv")
        asked = Job(peer, workload.name, sql, inputs, output, str(temp), self.threads, other_way, pace)
        path.write_text(json.dumps(asdict(asked)))
        run = run_self_timed("harness.stores.peer", path, self.timeout, pace, peer)
        remove(temp)
        return self._checked(run, server, job, f"out/{peer}-{other_way}.tsv")

    def _on_store(self, server: Server, job: Prepared, endpoint: str | None = None) -> Run:
        urls = {name: server.url(name) for name in job.inputs}
        command = job.workload.bykey.format(out=server.url("out/bykey.tsv"), **urls)
        return self._checked(self._best(lambda: self._bykey(command, endpoint)), server, job, "out/bykey.tsv")

    def _checked(self, run: Run, server: Server, job: Prepared, path: str) -> Run:
        """The run, unless its result at `path`, read by another client, differs from the local one."""
        if run.status != "ok":
            return run
        output = self.scratch / "out.tsv"
        remove(output)
        server.take(path, output)
        return run if job.checker.fingerprint(output) == job.answer else Run("failed", message="wrong answer")

    def _bykey(self, command: str, endpoint: str | None = None) -> Run:
        line = f"{quote(self.programs)}/{command} -w {self.threads} --temp-dir {quote(self.scratch)}"
        return run_shell(
            f"AWS_ENDPOINT_URL={endpoint} {line}" if endpoint else line, self.scratch, self.timeout
        )

    def _best(self, run: Callable[[], Run], most: int | None = None) -> Run:
        """The fastest of a few runs, or the first that fails."""
        runs = [run()]
        while len(runs) < min(self.repeat, most or self.repeat) and runs[-1].status == "ok":
            runs.append(run())
        return best_of(runs)

    def _show(self, title: str, run: Run, goal: str = "", is_met: bool = True, is_bykey: bool = True) -> None:
        if run.status == "ok":
            remark = goal and f"{goal}: {'met' if is_met else 'MISSED'}"
        else:
            remark = f"{run.status}: {run.message or f'after {run.seconds:g} s'}"
            self.has_failed |= is_bykey
        taken = run.seconds if run.status == "ok" else None
        print(f"{title:<42}{seconds(taken):>10}  {remark}")


def quoted(paths: dict[str, Path]) -> dict[str, str]:
    return {name: quote(path) for name, path in paths.items()}


def cut(file: Path, directory: Path, count: int) -> Path:
    """Makes a directory of `count` files of whole lines, which together are `file`."""
    directory.mkdir(parents=True)
    size = file.stat().st_size
    with file.open("rb") as source:
        ends = [source.seek(size * at // count - 1) + len(source.readline()) for at in range(1, count + 1)]
        source.seek(0)
        for number, (start, end) in enumerate(pairwise([0, *ends])):
            (directory / f"part-{number:05}.tsv").write_bytes(source.read(end - start))
    return directory
