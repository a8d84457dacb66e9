"""Turns a table's declaration into cached files."""

import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .source import TIME_FORMAT, ColumnType, Source

Numbers = NDArray[np.int64]
Cells = pl.Series | Numbers

BLOCK_ROWS = 250_000
#: The files of a compressed or RCFile directory.
FILES = 16
#: The epochs of a live input after its first, which is this many times as large as each of them.
LATER_EPOCHS, FIRST_EPOCH_FACTOR = 5, 1000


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
    form: Literal["tsv", "csv", "gzip", "zstd", "rcfile", "epochs"] = "tsv"


@dataclass(frozen=True)
class Store:
    """The cache of one seed's tables."""

    root: Path
    seed: int
    #: Writes the RCFile tables.
    bykey: Path

    def source(self, table: Table, scale: float) -> Source:
        """The table at `scale` times its full size, made now unless it is cached."""
        rows = max(1, round(table.rows * scale))
        path = self.root / f"{table.name}-{rows}-seed{self.seed}.{table.form}"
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
        if table.make is None:
            write_tpch(table, rows, path)
        elif table.form in ("tsv", "csv"):
            write_text(self._blocks(table, rows, 0, rows), path, csv=table.form == "csv")
        elif table.form == "rcfile":
            text = path.with_suffix(".tsv")
            write_text(self._blocks(table, rows, 0, rows), text)
            convert = ["cat", str(text), "--output-format", "rcfile", "-o", str(path), "--parts", str(FILES)]
            subprocess.run([self.bykey, *convert], check=True)
        elif table.form == "epochs":
            path.mkdir()
            step = max(1, rows // FIRST_EPOCH_FACTOR)
            cuts = [0, *(rows + step * epoch for epoch in range(LATER_EPOCHS + 1))]
            for epoch, (start, end) in enumerate(pairwise(cuts)):
                write_text(self._blocks(table, rows, start, end), path / f"{20161101 + epoch}.tsv")
        else:
            path.mkdir()
            cuts = sorted({rows * part // FILES for part in range(FILES + 1)})
            for part, (start, end) in enumerate(pairwise(cuts)):
                pl.concat(self._blocks(table, rows, start, end)).write_csv(
                    path / f"part-{part:05}.tsv.{'gz' if table.form == 'gzip' else 'zst'}",
                    separator="\t",
                    include_header=False,
                    compression=table.form,
                )

    def _blocks(self, table: Table, rows: int, start: int, end: int) -> Iterator[pl.DataFrame]:
        assert table.make is not None
        for first in range(start, end, BLOCK_ROWS):
            # The form is no part of the seed, so that a table's CSV and TSV hold the same rows.
            rng = np.random.default_rng([self.seed, zlib.crc32(table.name.encode()), first])
            block = Block(np.arange(first, min(first + BLOCK_ROWS, end)), rows, self.seed, rng)
            yield pl.DataFrame(dict(zip(table.columns, table.make(block), strict=True)))


def write_text(blocks: Iterator[pl.DataFrame], path: Path, csv: bool = False) -> None:
    with path.open("wb") as file:
        for number, block in enumerate(blocks):
            block.write_csv(
                file,
                separator="," if csv else "\t",
                quote_style="necessary" if csv else "never",
                include_header=csv and number == 0,
                datetime_format=TIME_FORMAT,
            )


def write_tpch(table: Table, rows: int, path: Path) -> None:
    rows_at_factor_one = {"lineitem": 6_000_000, "orders": 1_500_000}[table.name]
    factor = f"{rows / rows_at_factor_one:.9f}"
    with path.open("wb") as file:
        command = ["tpchgen-cli", "csv", "--scale-factor", factor, "--tables", table.name, "--stdout"]
        subprocess.run(command, stdout=file, check=True)


def remove(path: Path) -> None:
    """Removes a file or a directory, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
