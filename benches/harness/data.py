"""Turns a table's declaration into cached files."""

import io
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from . import typed_files
from .source import TIME_FORMAT, ColumnType, Form, Source

Numbers = NDArray[np.int64]
Cells = pl.Series | Numbers
T = TypeVar("T")

BLOCK_ROWS = 250_000
#: The `dirty` form has a bad row before each run of this many good ones.
GOOD_ROWS = 1000
#: The epochs of a live input after its first, which is this many times as large as each of them.
LATER_EPOCHS, FIRST_EPOCH_FACTOR = 5, 1000
#: The partitions of the `dates` form.
DATES = [str(date(2017, 1, 1) + timedelta(day)) for day in range(365)]
#: The rows of TPC-H's tables at scale 1, roughly for `lineitem`. The last two are the same at any scale.
TPCH_ROWS = {
    "lineitem": 6_000_000,
    "orders": 1_500_000,
    "partsupp": 800_000,
    "part": 200_000,
    "customer": 150_000,
    "supplier": 10_000,
    "nation": 25,
    "region": 5,
}


@dataclass(frozen=True)
class Block:
    """A run of a table's rows to make."""

    index: Numbers
    #: The rows of the whole table.
    total: int
    seed: int
    rng: np.random.Generator

    def below(self, end: int) -> Numbers:
        """A uniform number for each row."""
        return self.rng.integers(0, max(end, 1), len(self.index))


@dataclass(frozen=True)
class Table:
    name: str
    #: At full size.
    rows: int
    columns: Mapping[str, ColumnType]
    #: Gives a block's columns. A table without it is TPC-H's of this name.
    make: Callable[[Block], Sequence[Cells]] | None
    form: Form = "tsv"
    #: The files of a compressed table, or of one in ORC or Hive's formats.
    files: int = 16

    def rows_at(self, scale: float) -> int:
        return max(1, round(self.rows * scale))


@dataclass(frozen=True)
class Store:
    """The cache of one seed's tables."""

    root: Path
    seed: int
    #: Writes the tables in Hive's formats.
    bykey: Path

    def path(self, table: Table, scale: float) -> Path:
        files = "-whole" if table.files == 1 else ""
        return self.root / f"{table.name}-{table.rows_at(scale)}-seed{self.seed}{files}.{table.form}"

    def source(self, table: Table, scale: float) -> Source:
        """The table at `scale` times its full size, made now unless it is cached."""
        rows, path = table.rows_at(scale), self.path(table, scale)
        if not path.exists():
            stage = self.root / f"staged-{os.getpid()}"
            stage.mkdir(parents=True)
            try:
                self._write(table, rows, stage / path.name)
                (stage / path.name).rename(path)
            finally:
                shutil.rmtree(stage)
            # Writing back in the background would disturb the first timings.
            os.sync()
        return Source(str(path), rows, dict(table.columns), table.form)

    def _write(self, table: Table, rows: int, path: Path) -> None:
        match table.form:
            case _ if table.make is None:
                write_tpch(table, rows, path)
            case "tsv" | "csv" | "dirty" | "gbk":
                self._write_text(table, rows, range(rows), path)
            case "hive" | "seqfile" | "rcfile":
                text = path.with_suffix(".tsv")
                self._write_text(table, rows, range(rows), text)
                output = ["--output-format", table.form, "-o", str(path), "--parts", str(table.files)]
                subprocess.run([self.bykey, "cat", text, *output], check=True)
            case "gzip" | "zstd":
                self._write_compressed(table, rows, path)
            case "parquet" | "jsonl":
                self._write_typed(table, rows, range(rows), path)
            case "orc":
                path.mkdir()
                for number, wanted in enumerate(shares(rows, table.files)):
                    self._write_typed(table, rows, wanted, path / f"part-{number:05}.orc")
            case "dates":
                for day, wanted in zip(DATES, shares(rows, len(DATES)), strict=False):
                    (path / f"dt={day}").mkdir(parents=True)
                    self._write_typed(table, rows, wanted, path / f"dt={day}" / "part-00000.parquet")
            case "epochs":
                path.mkdir()
                step = max(1, rows // FIRST_EPOCH_FACTOR)
                cuts = [0, *(rows + step * epoch for epoch in range(LATER_EPOCHS + 1))]
                for epoch, (start, end) in enumerate(pairwise(cuts)):
                    self._write_text(table, rows, range(start, end), path / f"{20161101 + epoch}.tsv")
            case "days":
                for block in in_parallel(lambda span: self._block(table, rows, span), spans(range(rows))):
                    for (day,), part in block.partition_by("day", as_dict=True, include_key=False).items():
                        (path / str(day)).mkdir(parents=True, exist_ok=True)
                        with (path / str(day) / "part-00000").open("ab") as file:
                            file.write(as_text(part, "tsv", first=False))

    def _write_text(self, table: Table, rows: int, wanted: range, path: Path) -> None:
        def text(span: range) -> bytes:
            return as_text(self._block(table, rows, span), table.form, first=span.start == 0)

        with path.open("wb") as file:
            file.writelines(in_parallel(text, spans(wanted)))

    def _write_typed(self, table: Table, rows: int, wanted: range, path: Path) -> None:
        blocks = in_parallel(lambda span: self._block(table, rows, span), spans(wanted))
        typed_files.write(blocks, table.columns, table.form, path)

    def _write_compressed(self, table: Table, rows: int, path: Path) -> None:
        def write(wanted: range) -> None:
            pl.concat(self._block(table, rows, span) for span in spans(wanted)).write_csv(
                path / f"part-{wanted.start:010}.tsv.{'gz' if table.form == 'gzip' else 'zst'}",
                separator="\t",
                include_header=False,
                compression="gzip" if table.form == "gzip" else "zstd",
            )

        path.mkdir()
        list(in_parallel(write, shares(rows, table.files)))

    def _block(self, table: Table, rows: int, span: range) -> pl.DataFrame:
        assert table.make is not None
        # The form is no part of the seed, so that a table's CSV and TSV hold the same rows.
        rng = np.random.default_rng([self.seed, zlib.crc32(table.name.encode()), span.start])
        block = Block(np.arange(span.start, span.stop), rows, self.seed, rng)
        return pl.DataFrame(dict(zip(table.columns, table.make(block), strict=True)))


def shares(rows: int, files: int) -> list[range]:
    """The rows of each file, leaving out those that would be empty."""
    cuts = sorted({rows * part // files for part in range(files + 1)})
    return [range(start, end) for start, end in pairwise(cuts)]


def spans(rows: range) -> list[range]:
    return [rows[first : first + BLOCK_ROWS] for first in range(0, len(rows), BLOCK_ROWS)]


def in_parallel(make: Callable[[range], T], wanted: list[range]) -> Iterator[T]:
    """Gives what `make` does in order, holding only a few results at a time."""
    threads = min(len(os.sched_getaffinity(0)), 8)
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(wanted), 2 * threads):
            yield from pool.map(make, wanted[first : first + 2 * threads])


def as_text(block: pl.DataFrame, form: Form, first: bool) -> bytes:
    csv, text = form == "csv", io.BytesIO()
    (with_bad_rows(block) if form == "dirty" else block).write_csv(
        text,
        separator="," if csv else "\t",
        quote_style="necessary" if csv else "never",
        include_header=csv and first,
        datetime_format=TIME_FORMAT,
    )
    return text.getvalue().decode().encode("gbk") if form == "gbk" else text.getvalue()


def with_bad_rows(block: pl.DataFrame) -> pl.DataFrame:
    """Adds rows whose first cell is no number."""
    bad = block.head(1).with_columns(pl.lit("#12?").alias(block.columns[0]))
    order = np.insert(np.arange(len(block)), np.arange(0, len(block), GOOD_ROWS), len(block))
    return pl.concat([block, bad], how="vertical_relaxed")[order]


def write_tpch(table: Table, rows: int, path: Path) -> None:
    factor = f"{rows / TPCH_ROWS[table.name]:.9f}"
    with path.open("wb") as file:
        command = ["tpchgen-cli", table.form, "--scale-factor", factor, "--tables", table.name, "--stdout"]
        subprocess.run(command, stdout=file, check=True)
