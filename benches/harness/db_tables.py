"""The tables of db-benchmark, which H2O.ai designed and DuckDB Labs keeps: unsorted, and without nulls."""

from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from .data import Block, Cells, Numbers, Table
from .source import ColumnType
from .tables import M, digits, texts

ROWS = 10 * M
#: The values of a column with few values, and the rows for each value of a column with many.
K = 100


def measures(block: Block) -> pl.Series:
    """Uniform numbers below 100 with up to six places. As in the original, the smallest have an exponent."""
    millionths = block.below(100 * M)
    text = (digits(millionths // M) + "." + digits(millionths % M, 6)).str.strip_chars_end("0")
    for row in np.flatnonzero(millionths < 100):
        text[int(row)] = f"{millionths[row] / M:g}"
    return text.str.strip_chars_end(".")


def grouped(block: Block) -> list[Cells]:
    many = block.total // K
    names = ["id" + digits(block.below(count) + 1, width) for count, width in [(K, 3), (K, 3), (many, 10)]]
    return [*names, *(block.below(count) + 1 for count in (K, K, many, 5, 15)), measures(block)]


def integers(*names: str) -> dict[str, ColumnType]:
    return dict.fromkeys(names, "int32")


GROUPED = Table(
    "db-groupby",
    ROWS,
    texts("id1", "id2", "id3") | integers("id4", "id5", "id6", "v1", "v2") | {"v3": "double"},
    grouped,
    "csv",
)

Side = Literal["left", "right"]
#: The distinct values of `id1`, `id2` and `id3` at full size, and so the rows of the three right tables.
KEY_COUNTS = (10, 10_000, ROWS)


@cache
def keys(count: int, side: Side, seed: int) -> Numbers:
    """A side's `count` keys, shuffled. The other side has nine tenths of them."""
    rng, own = np.random.default_rng([seed, count]), count // 10
    both = rng.permutation(count + own) + 1
    return both[:count] if side == "left" else rng.permutation(both[own:])


def joined(name: str, side: Side, key_columns: int) -> Table:
    """A table with a row for each value of its last key. Each key is there as a number and as text."""
    counts = KEY_COUNTS[:key_columns]

    def make(block: Block) -> list[Cells]:
        *others, unique = (
            keys(max(1, round(count * block.total / counts[-1])), side, block.seed) for count in counts
        )
        numbers = [*(values[block.below(len(values))] for values in others), unique[block.index]]
        return [*numbers, *("id" + digits(column) for column in numbers), measures(block)]

    # The joins only carry the measure, so the peers get it as text, which is their cheapest type.
    columns = integers(*["id1", "id2", "id3"][:key_columns]) | texts(*["id4", "id5", "id6"][:key_columns])
    return Table(f"db-{name}", counts[-1], columns | texts("v1" if side == "left" else "v2"), make, "csv")


LEFT = joined("x", "left", 3)
RIGHT = {name: joined(name, "right", number) for number, name in enumerate(["small", "medium", "big"], 1)}
