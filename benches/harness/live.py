"""Feeds epochs to a running `--follow` job and times its answers."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from .process import Child, resident
from .results import Run
from .source import Source, data_files

POLL_SECONDS = 0.0002
#: Lets the job go back to waiting, so that waking up is part of each epoch's time.
PAUSE_SECONDS = 0.13


class Feed:
    """A directory for each input, which gets one of the input's files as each epoch. The first is there."""

    def __init__(self, sources: Mapping[str, Source], scratch: Path) -> None:
        self._files = {scratch / name: source.files for name, source in sources.items()}
        self.inputs = {name: replace(source, path=str(scratch / name)) for name, source in sources.items()}
        self.epochs = [file.stem for file in next(iter(self._files.values()))]
        self.publish(0)

    def publish(self, number: int) -> float:
        """Adds an epoch, and returns the time just before its last `_SUCCESS` was written."""
        for directory, files in self._files.items():
            epoch = directory / self.epochs[number]
            epoch.mkdir(parents=True)
            (epoch / "part-00000").hardlink_to(files[number])
            ready = time.perf_counter()
            (epoch / "_SUCCESS").touch()
        return ready


def follow(line: str, feed: Feed, output: Path, scratch: Path, limit: float) -> Run:
    """The median time of the epochs after the first."""
    times = []
    start = time.perf_counter()
    child = Child(["sh", "-c", f"exec {line}"], scratch)
    with child.limit(limit):
        for number, epoch in enumerate(feed.epochs):
            if number:
                start = feed.publish(number)
            while not (output / epoch / "_SUCCESS").exists():
                if child.process.poll() is not None:
                    return child.failure()
                time.sleep(POLL_SECONDS if number else 10 * POLL_SECONDS)
            times.append(time.perf_counter() - start)
            time.sleep(PAUSE_SECONDS)
        peak, state = resident(child.process.pid, "VmHWM"), resident(child.process.pid, "VmRSS")
    child.kill()
    child.process.communicate()
    figures = {"first epoch": times[0], "slowest epoch": max(times[1:]), "state": state}
    return Run("ok", statistics.median(times[1:]), peak, figures=figures)


def add_up(output: Path, text: Path) -> None:
    """Writes the rows that all the epochs' changes add up to, in no order."""
    files = [file for file in data_files(output) if file.stat().st_size]
    if not files:
        text.touch()
        return
    changes = pl.scan_csv(files, has_header=False, infer_schema=False, separator="\t", quote_char=None)
    count, *cells = changes.collect_schema().names()
    totals = changes.group_by(cells).agg(pl.col(count).cast(pl.Int64).sum()).filter(pl.col(count) != 0)
    # A row that was removed more often than added keeps its count, so that it cannot pass for a right one.
    first = pl.when(pl.col(count) < 0).then(pl.col(count).cast(pl.String)).otherwise(cells[0]).alias(cells[0])
    rows = (
        totals.with_columns(first, pl.int_ranges(pl.col(count).abs()).alias(count))
        .explode(count)
        .select(cells)
    )
    rows.sink_csv(text, include_header=False, separator="\t", quote_style="never")
