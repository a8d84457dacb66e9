"""Keeps TPC-H's queries up to date with `bykey sql --follow`, beside peers that recompute them.

`orders` and `lineitem` are cut into slices of whole orders. One job holds all slices as epochs under a
window, and each further epoch brings back the slice that leaves it, under new order keys. So the windows
always hold as much as the files that the peers read. Another job has the whole files as its first epoch.
"""

import argparse
import csv
import math
import os
import shlex
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from . import report, tpch
from .checkout import ROOT, programs
from .data import Store
from .goals import FIRST_EPOCH
from .live import POLL_SECONDS
from .pace import Pace
from .peer import Job
from .process import Child, resident, run_shell
from .reference import Reference
from .results import Result, Run, Verdict, best_of
from .source import Source, data_files, remove

QUERIES = (1, 3, 5, 10, 12, 18)
PEERS = ("polars", "duckdb", "datafusion", "clickhouse")
#: The tables that have epochs, and the column that names a row's order.
FOLLOWED = {"lineitem": "l_orderkey", "orders": "o_orderkey"}
#: The epochs at each end of a run whose times are compared.
END_EPOCHS = 100
#: How much slower or larger the end of a run may be than its start, and still count as flat.
FLAT = 1.25


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/run live-tpch", description=__doc__)
    add = parser.add_argument
    add("queries", nargs="*", type=int, default=QUERIES, metavar="N", help="default: 1 3 5 10 12 18")
    add("--scale", type=float, default=1, metavar="F", help="TPC-H's scale (default: 1)")
    add("--window", type=int, default=1000, metavar="N", help="the epochs that are held (default: 1000)")
    add("--epochs", type=int, default=1000, metavar="N", help="the epochs that are timed (default: 1000)")
    add("--peers", nargs="+", default=PEERS[:2], choices=PEERS, help="default: polars duckdb")
    add("--repeat", type=int, default=3, metavar="N", help="runs to take the best of (default: 3)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="default: every core")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="stop any run after this")
    add("--bin", type=Path, metavar="DIR", help="bykey's programs (default: build them in release)")
    add("--work", type=Path, default=ROOT / "benches/.work", metavar="DIR", help="for the data")
    add("--save", type=Path, metavar="DIR", help="write the results there as JSON")
    add("--data-only", action="store_true", help="only make the data")
    args = parser.parse_args()
    if min(args.scale, args.window, args.epochs, args.repeat, args.threads, args.timeout) <= 0:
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
        remove(root)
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

    def peer(self, peer: str, tables: Mapping[str, Source], preload: bool, pace: Pace) -> tuple[Run, Path]:
        output, temp = self.scratch / f"{peer}.csv", self.scratch / "temp"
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
            pace=pace,
        )
        return job.run(self.scratch, self.args.timeout), output

    def peer_runs(self, preload: bool, reference: Reference) -> dict[str, Run]:
        """The runs of each peer that finishes with the right answer."""
        runs: dict[str, Run] = {}
        for peer in self.args.peers:
            to_beat = min((run.seconds for run in runs.values()), default=math.inf)
            run, output = self.peer(peer, self.tables, preload, Pace(self.args.repeat, to_beat))
            if run.status == "ok" and not reference.difference(output, strict=False):
                runs[peer] = run
        return runs

    def reference(self, tables: Mapping[str, Source]) -> Reference:
        """DuckDB's answer. Changes have no order to check."""
        run, output = self.peer("duckdb", tables, preload=False, pace=Pace())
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

    def measure(self) -> Result:
        window, epochs, repeats = self.args.window, self.args.epochs, range(self.args.repeat)
        whole = {name: Path(table.path) for name, table in self.tables.items()}
        # This also brings the files into the page cache.
        reference = self.reference(self.tables)
        line = shlex.join(self.command({}, self.scratch / "batch.csv"))
        batch = best_of([run_shell(line, self.scratch, self.args.timeout) for _ in repeats])
        if batch.status != "ok":
            raise SystemExit(f"query {self.number}: the batch job failed: {batch.message}")
        first_epoch = min(self.follow("whole", [whole])[0][0] for _ in repeats)
        from_files, from_memory = (self.peer_runs(preload, reference) for preload in (False, True))

        names = map(epoch_name, range(window + epochs))
        slices = ({table: self.slices / table / f"{name}.csv" for table in FOLLOWED} for name in names)
        times, memory = zip(*self.follow("sliced", slices)[window:], strict=True)
        difference = reference.difference(self.total("whole"), strict=True)
        difference = difference or self.reference(self.last_window()).difference(
            self.total("sliced"), strict=True
        )

        epoch, ends = statistics.median(times), min(END_EPOCHS, (epochs + 1) // 2)
        figures = {"first epoch": first_epoch, "slowest epoch": max(times)}
        own = Run("ok", epoch, max(memory), message=difference, figures=figures)

        def ratio(runs: Mapping[str, Run]) -> float | None:
            return min((run.seconds / epoch for run in runs.values()), default=None)

        slowing = statistics.median(times[-ends:]) / statistics.median(times[:ends])
        growth = max(memory[-ends:]) / max(memory[:ends])
        verdicts = [
            Verdict("Live: the ratio of a TPC-H epoch", ratio(from_memory), "at least", 1),
            Verdict("Live: that ratio where the peer reads the files", ratio(from_files), "at least", 20),
            Verdict(FIRST_EPOCH, first_epoch / batch.seconds, "at most", 2),
            Verdict("Live: the time of the last epochs, over that of the first", slowing, "at most", FLAT),
            Verdict("Live: the memory of the last epochs, over that of the first", growth, "at most", FLAT),
        ]
        return Result(
            workload=f"live-q{self.number}",
            about=f"an epoch of TPC-H query {self.number} that replaces 1/{window:,} of the orders",
            rows=next(iter(self.tables.values())).rows,
            runs={"bykey": own, **from_memory},
            agree=not difference,
            verdicts=[] if difference else verdicts,
        )


def main() -> int:
    args = arguments()
    args.bin, work = args.bin.resolve() if args.bin else programs(build=True), args.work.resolve()
    store = Store(work / "data", 1, args.bin / "bykey")
    tables = {table.name: store.source(table, args.scale) for table in tpch.TABLES}
    slices = store.root / f"live-tpch-{tables['lineitem'].rows}-{args.window}-{args.epochs}"
    cut(tables, args.window, args.epochs, slices)
    if args.data_only:
        return 0
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    well = True
    for number in args.queries:
        words = set(tpch.query(number, args.scale).replace(",", " ").split())
        read = {name: table for name, table in tables.items() if name in words}
        if not FOLLOWED.keys() & read.keys():
            raise SystemExit(f"query {number} reads neither {' nor '.join(FOLLOWED)}")
        with tempfile.TemporaryDirectory(prefix="run-", dir=work) as scratch:
            result = Bench(args, number, read, slices, Path(scratch)).measure()
        report.print_result(result)
        if args.save:
            result.save(args.save)
        well &= not result.broken
    return 0 if well else 1


if __name__ == "__main__":
    sys.exit(main())
