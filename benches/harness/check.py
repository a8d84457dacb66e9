"""Reduces an output to a fingerprint that every right answer shares."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl
import xxhash

from .source import data_files


@dataclass(frozen=True)
class SameBytes:
    """For a total order. A directory's parts count as one file."""


@dataclass(frozen=True)
class SameRows:
    """The multiset of rows and the sequence of keys, for jobs that leave ties or quoting to the tool."""

    #: The output's key columns, from 1. With none, any order is right.
    keys: tuple[int, ...] = ()
    nocase: bool = False
    #: Columns that tools write with different numbers of digits, and the decimal places to compare.
    means: tuple[int, ...] = ()
    places: int = 6


@dataclass(frozen=True)
class SortedInput:
    """The input's rows, ascending by their first cell: a check that needs no peer."""


Check = SameBytes | SameRows | SortedInput

EMPTY = "empty"
#: Added before rounding down. Means often end in exactly a half, where a float's last bit would decide.
OFF_TIES = math.sqrt(2) - 1


class Checker:
    """Fingerprints one workload's outputs."""

    #: Outputs with the same bytes are parsed only once, whichever workload they are of.
    _parsed: ClassVar[dict[Hashable, str]] = {}

    def __init__(self, check: Check, csv: bool, header: bool) -> None:
        self._check, self._csv, self._header = check, csv, header

    def fingerprint(self, output: Path) -> str:
        files = [file for file in data_files(output) if file.stat().st_size]
        if not files:
            return EMPTY
        if isinstance(self._check, SortedInput):
            return hash_rows(self._cells(files), (pl.nth(0) < pl.nth(0).shift()).sum())
        digest = hash_bytes(files)
        if isinstance(self._check, SameBytes):
            return digest
        seen = (digest, self._check, self._csv, self._header)
        if seen not in self._parsed:
            keys = [pl.nth(column - 1) for column in self._check.keys]
            keys = [key.str.to_lowercase() if self._check.nocase else key for key in keys]
            order = pl.struct(*keys, "position").hash().sum()
            means = [pl.nth(column - 1).cast(pl.Float64).fill_nan(None) for column in self._check.means]
            places = self._check.places
            rows = self._cells(files).with_columns((mean * 10**places + OFF_TIES).floor() for mean in means)
            self._parsed[seen] = hash_rows(rows, order)
        return self._parsed[seen]

    def of_sorted(self, files: list[Path]) -> str:
        """The `SortedInput` fingerprint of these files once they are sorted: no row below the one before."""
        return hash_rows(self._cells(files), pl.lit(0))

    def _cells(self, files: list[Path]) -> pl.LazyFrame:
        """Every cell as text. A header is left out, as tools name computed columns differently."""
        return pl.scan_csv(
            files,
            has_header=self._header,
            infer_schema=False,
            separator="," if self._csv else "\t",
            quote_char='"' if self._csv else None,
        )


def hash_bytes(files: list[Path]) -> str:
    digest, buffer = xxhash.xxh3_64(), memoryview(bytearray(1 << 20))
    for path in files:
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(buffer):
                digest.update(buffer[:count])
    return digest.hexdigest()


def hash_rows(rows: pl.LazyFrame, order: pl.Expr) -> str:
    multiset = pl.struct(pl.exclude("position")).hash().sum()
    sums = rows.with_columns(position=pl.row_index()).select(rows=pl.len(), multiset=multiset, order=order)
    return "-".join(f"{number:x}" for number in sums.collect(engine="streaming").row(0))
