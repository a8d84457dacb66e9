"""Reduces an output to a fingerprint that every right answer shares."""

from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True)
class SortedInput:
    """The input's rows, ascending by their first cell: a check that needs no peer."""


Check = SameBytes | SameRows | SortedInput

EMPTY = "empty"


class Checker:
    """Fingerprints one workload's outputs, parsing those with the same bytes only once."""

    def __init__(self, check: Check, csv: bool) -> None:
        self._check, self._csv = check, csv
        self._by_bytes: dict[str, str] = {}

    def fingerprint(self, output: Path) -> str:
        files = [file for file in data_files(output) if file.stat().st_size]
        if not files:
            return EMPTY
        if isinstance(self._check, SortedInput):
            return hash_rows(cells(files, self._csv), (pl.nth(0) < pl.nth(0).shift()).sum())
        digest = hash_bytes(files)
        if isinstance(self._check, SameBytes):
            return digest
        if digest not in self._by_bytes:
            keys = [pl.nth(column - 1) for column in self._check.keys]
            keys = [key.str.to_lowercase() if self._check.nocase else key for key in keys]
            order = pl.struct(*keys, "position").hash().sum()
            self._by_bytes[digest] = hash_rows(cells(files, self._csv), order)
        return self._by_bytes[digest]

    def of_sorted(self, files: list[Path]) -> str:
        """The `SortedInput` fingerprint of these files once they are sorted: no row below the one before."""
        return hash_rows(cells(files, self._csv), pl.lit(0))


def hash_bytes(files: list[Path]) -> str:
    digest, buffer = xxhash.xxh3_64(), memoryview(bytearray(1 << 20))
    for path in files:
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(buffer):
                digest.update(buffer[:count])
    return digest.hexdigest()


def cells(files: list[Path], csv: bool) -> pl.LazyFrame:
    """Every cell as text. A header is left out, as tools name computed columns differently."""
    return pl.scan_csv(
        files,
        has_header=csv,
        infer_schema=False,
        separator="," if csv else "\t",
        quote_char='"' if csv else None,
    )


def hash_rows(rows: pl.LazyFrame, order: pl.Expr) -> str:
    multiset = pl.struct(pl.exclude("position")).hash().sum()
    sums = rows.with_columns(position=pl.row_index()).select(rows=pl.len(), multiset=multiset, order=order)
    return "-".join(f"{number:x}" for number in sums.collect(engine="streaming").row(0))
