"""Keeps TPC-H's queries up to date with `bykey sql --follow`, beside peers that recompute them.

`orders` and `lineitem` are cut into slices of whole orders. One job holds all slices as epochs under a
window, and each further epoch brings back the slice that leaves it, under new order keys. So the windows
always hold as much as the files that the peers read. Another job has the whole files as its first epoch.
"""

import argparse
import csv
import json
import os
import shlex
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from . import report, tpch
from .__main__ import programs
from .data import Store, remove
from .live import POLL_SECONDS
from .peer import Job
from .process import Child, resident, run_self_timed, run_shell
from .reference import Reference
from .results import Run
from .source import Source, data_files
from .tools import ROOT
from .warm import warm

QUERIES = (1, 3, 5, 10, 12, 18)
PEERS = ("duckdb", "polars", "datafusion", "clickhouse")
#: The tables that have epochs, and the column that names a row's order.
FOLLOWED = {"lineitem": "l_orderkey", "orders": "o_orderkey"}
#: The epochs at each end of a run whose times are compared.
END_EPOCHS = 100
#: How much slower or larger the end of a run may be than its start, and still count as flat.
FLAT = 1.25


@dataclass
class Figures:
    """One query's results. Times are in seconds, and memory in bytes."""

    query: int
    #: The median of all epochs once the window is full, and of the first and the last of those.
    epoch: float
    early_epochs: float
    late_epochs: float
    slowest_epoch: float
    early_memory: int
    late_memory: int
    first_epoch: float
    batch: float
    #: Each peer that gave an answer.
    from_files: dict[str, float]
    from_memory: dict[str, float]
    #: How an answer differs from DuckDB's, if one does.
    difference: str


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/run live-tpch", description=__doc__)
    add = parser.add_argument
    add("queries", nargs="*", type=int, default=QUERIES, metavar="N", help="default: 1 3 5 10 12 18")
    add("--scale", type=float, default=1, metavar="F", help="TPC-H's scale (default: 1)")
    add("--window", type=int, default=1000, metavar="N", help="the epochs that are held (default: 1000)")
    add("--epochs", type=int, default=1000, metavar="N", help="the epochs that are timed (default: 1000)")
    add("--peers", nargs="+", default=PEERS[:2], choices=PEERS, help="default: duckdb polars")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="default: every core")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="stop any run after this")
    add("--bin", type=Path, metavar="DIR", help="bykey's programs (default: build them in release)")
    add("--work", type=Path, default=ROOT / "benches/.work", metavar="DIR", help="for data and results")
    args = parser.parse_args()
    if min(args.scale, args.window, args.epochs, args.threads, args.timeout) <= 0:
        parser.error("sizes, counts and times must be above 0")
    if not set(args.queries) <= set(tpch.NUMBERS):
        parser.error("TPC-H's queries are 1 to 22")
    return args


def epoch_name(number: int) -> str:
    return f"{number:06}"


def cut(tables: Mapping[str, Source], window: int, epochs: int, cache: Path) -> None:
    """Writes the followed tables' rows of each epoch to `cache/TABLE/EPOCH.csv`, unless they are there."""
    if cache.exists():
        return
    staged = cache.with_name(f"staged-{os.getpid()}")
    last_key = None
    for name, key in reversed(FOLLOWED.items()):
        rows = pl.read_csv(tables[name].path, infer_schema=False).with_columns(pl.col(key).cast(pl.Int64))
        last_key = last_key or int(rows[key][-1])
        # The files are in the order of their keys.
        bounds = pl.Series([last_key * nth // window for nth in range(window + 1)])
        starts = rows[key].search_sorted(bounds, side="right").to_list()
        (staged / name).mkdir(parents=True)
        for number in range(window + epochs):
            lap, nth = divmod(number, window)
            part = rows[starts[nth] : starts[nth + 1]].with_columns(pl.col(key) + lap * last_key)
            part.write_csv(staged / name / f"{epoch_name(number)}.csv")
    staged.rename(cache)
    os.sync()


@dataclass(frozen=True)
class Bench:
    """One query, and a new directory for whatever its runs write."""

    args: argparse.Namespace
    number: int
    #: The tables that the query reads.
    tables: Mapping[str, Source]
    slices: Path
    scratch: Path

    @property
    def text(self) -> str:
        return tpch.query(self.number, self.args.scale)

    def command(self, paths: Mapping[str, object], output: Path, *flags: str) -> list[str]:
        tables = [f"--table={name}={paths.get(name, table.path)}" for name, table in self.tables.items()]
        running = ["-w", str(self.args.threads), "--temp-dir", str(self.scratch)]
        return [str(self.args.bin / "bykey"), "sql", self.text, *tables, "-o", str(output), *running, *flags]

    def follow(self, name: str, epochs: Iterable[Mapping[str, Path]]) -> list[tuple[float, int]]:
        """Gives a live job each epoch's files once it has answered the last, and returns each epoch's
        seconds and the memory after it. The first epoch's time includes the job's start."""
        root = self.scratch / name
        inputs = {table: root / table for table in FOLLOWED if table in self.tables}
        command = self.command(inputs, root / "out", "--follow", f"--window={self.args.window}")
        child, measured = None, []
        try:
            for number, files in enumerate(epochs):
                for table, directory in inputs.items():
                    (directory / epoch_name(number)).mkdir(parents=True)
                    (directory / epoch_name(number) / "part-00000.csv").hardlink_to(files[table])
                    start = time.perf_counter()
                    (directory / epoch_name(number) / "_SUCCESS").touch()
                child = child or Child(command, self.scratch)
                while not (root / "out" / epoch_name(number) / "_SUCCESS").exists():
                    if child.process.poll() is not None or time.perf_counter() - start > self.args.timeout:
                        raise SystemExit(f"query {self.number}, epoch {number}: {child.failure().message}")
                    time.sleep(POLL_SECONDS if number else 10 * POLL_SECONDS)
                measured.append((time.perf_counter() - start, resident(child.process.pid, "VmRSS")))
        finally:
            if child:
                child.kill()
                child.process.communicate()
        return measured

    def peer(self, peer: str, tables: Mapping[str, Source], preload: bool) -> tuple[Run, Path]:
        output, path = self.scratch / f"{peer}.csv", self.scratch / "job.json"
        temp = self.scratch / "temp"
        remove(output)
        remove(temp)
        job = Job(
            peer=peer,
            workload=f"q{self.number}",
            sql=self.text,
            inputs=dict(tables),
            output=str(output),
            temp=str(temp),
            threads=self.args.threads,
            memory=None,
            preload=preload,
            other_way=False,
        )
        path.write_text(json.dumps(asdict(job)))
        command = [sys.executable, "-P", "-m", "harness.peer", str(path)]
        return run_self_timed(command, self.scratch, self.args.timeout, self.args.timeout), output

    def peer_times(self, preload: bool, reference: Reference) -> dict[str, float]:
        """The seconds of each peer that gives the right answer."""
        times = {}
        for peer in self.args.peers:
            run, output = self.peer(peer, self.tables, preload)
            if run.status == "ok" and not reference.difference(output, strict=False):
                times[peer] = run.seconds
        return times

    def reference(self, tables: Mapping[str, Source]) -> Reference:
        """DuckDB's answer. Changes have no order to check."""
        run, output = self.peer("duckdb", tables, preload=False)
        if run.status != "ok":
            raise SystemExit(f"query {self.number}: DuckDB gave no answer to check against: {run.message}")
        return Reference(output, [])

    def last_window(self) -> dict[str, Source]:
        """The tables as the windows hold them after the last epoch."""
        tables = dict(self.tables)
        for name in FOLLOWED.keys() & tables.keys():
            held = self.scratch / "held" / name
            held.mkdir(parents=True)
            for file in data_files(self.slices / name)[-self.args.window :]:
                (held / file.name).hardlink_to(file)
            tables[name] = replace(tables[name], path=str(held))
        return tables

    def total(self, name: str) -> Path:
        """Writes the rows that a live job's changes add up to, under a header."""
        counts: Counter[tuple[str, ...]] = Counter()
        for part in data_files(self.scratch / name / "out"):
            with part.open(newline="") as file:
                for count, *cells in list(csv.reader(file))[1:]:
                    counts[tuple(cells)] += int(count)
        # A row that was removed more often than added must not pass for an absent one.
        rows = [*counts.elements(), *(("removed", *row) for row in -counts)]
        path = self.scratch / f"{name}.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([("header",), *rows])
        return path

    def measure(self) -> Figures:
        window, epochs = self.args.window, self.args.epochs
        whole = {name: Path(table.path) for name, table in self.tables.items()}
        size = sum(file.stat().st_size for file in whole.values())
        # This also brings the files into the page cache.
        reference = self.reference(self.tables)
        warm(size, self.args.threads)
        line = shlex.join(self.command({}, self.scratch / "batch.csv"))
        batch = run_shell(line, self.scratch, self.args.timeout)
        if batch.status != "ok":
            raise SystemExit(f"query {self.number}: the batch job failed: {batch.message}")
        warm(size, self.args.threads)
        [(first_epoch, _)] = self.follow("whole", [whole])
        from_files, from_memory = (self.peer_times(preload, reference) for preload in (False, True))

        names = map(epoch_name, range(window + epochs))
        slices = ({table: self.slices / table / f"{name}.csv" for table in FOLLOWED} for name in names)
        times, memory = zip(*self.follow("sliced", slices)[window:], strict=True)
        ends = min(END_EPOCHS, (epochs + 1) // 2)
        return Figures(
            query=self.number,
            epoch=statistics.median(times),
            early_epochs=statistics.median(times[:ends]),
            late_epochs=statistics.median(times[-ends:]),
            slowest_epoch=max(times),
            early_memory=max(memory[:ends]),
            late_memory=max(memory[-ends:]),
            first_epoch=first_epoch,
            batch=batch.seconds,
            from_files=from_files,
            from_memory=from_memory,
            difference=reference.difference(self.total("whole"), strict=True)
            or self.reference(self.last_window()).difference(self.total("sliced"), strict=True),
        )


def describe(own: Figures) -> str:
    def judged(text: str, is_met: bool) -> str:
        return f"  {text}: {'met' if is_met else 'MISSED'}"

    def against(times: Mapping[str, float], where: str, goal: int) -> str:
        if not times:
            return f"  no peer gave the answer from {where}"
        peer = min(times, key=times.__getitem__)
        ratio = times[peer] / own.epoch
        text = f"{ratio:.1f}x {report.NAMES[peer]} from {where} ({report.seconds(times[peer])}), goal {goal}x"
        return judged(text, ratio >= goal)

    seconds, mebibytes = report.seconds, report.mebibytes
    first = f"{seconds(own.first_epoch)}, {own.first_epoch / own.batch:.2f}x the batch query, goal 2x"
    times = f"{seconds(own.early_epochs)} to {seconds(own.late_epochs)}"
    memory = f"{mebibytes(own.early_memory)} to {mebibytes(own.late_memory)}"
    lines = [
        f"q{own.query}: {seconds(own.epoch)} an epoch, and {seconds(own.slowest_epoch)} at most",
        against(own.from_files, "the files", 20),
        against(own.from_memory, "memory", 1),
        judged(f"first epoch {first}", own.first_epoch <= 2 * own.batch),
        judged(f"flat time, {times}", own.late_epochs <= FLAT * own.early_epochs),
        judged(f"flat memory, {memory}", own.late_memory <= FLAT * own.early_memory),
    ]
    return "\n".join(lines + [f"  ANSWERS DIFFER: {own.difference}"] * bool(own.difference))


def main() -> int:
    args = arguments()
    args.bin, work = args.bin.resolve() if args.bin else programs(build=True), args.work.resolve()
    store = Store(work / "data", 1, args.bin / "bykey")
    tables = {table.name: store.source(table, args.scale) for table in tpch.TABLES}
    slices = store.root / f"live-tpch-{tables['lineitem'].rows}-{args.window}-{args.epochs}"
    cut(tables, args.window, args.epochs, slices)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    results = work / "results/live-tpch"
    results.mkdir(parents=True, exist_ok=True)
    well = True
    for number in args.queries:
        words = set(tpch.query(number, args.scale).replace(",", " ").split())
        read = {name: table for name, table in tables.items() if name in words}
        if not FOLLOWED.keys() & read.keys():
            raise SystemExit(f"query {number} reads neither {' nor '.join(FOLLOWED)}")
        with tempfile.TemporaryDirectory(prefix="run-", dir=work) as scratch:
            figures = Bench(args, number, read, slices, Path(scratch)).measure()
        print(describe(figures))
        (results / f"q{number}-{slices.name}.json").write_text(json.dumps(asdict(figures), indent=1))
        well &= not figures.difference
    return 0 if well else 1


if __name__ == "__main__":
    sys.exit(main())
