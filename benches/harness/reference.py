"""Compares a query's output with DuckDB's, for results whose numbers each tool prints in its own way."""

import csv
import math
import re
from pathlib import Path

Row = list[str]

#: The relative and absolute errors that are allowed. DuckDB divides in floats, and some peers round every
#: product and quotient to two places.
STRICT, LOOSE = (1e-12, 1e-6), (1e-4, 0.011)


class Reference:
    """DuckDB's answer to a query that sorts by the columns named `keys`."""

    def __init__(self, output: Path, keys: list[str]) -> None:
        header, *self._rows = read(output)
        self._keys = [header.index(key) for key in keys]
        # Rows are paired up by their exact cells, and only then by those that may be rounded.
        self._columns = sorted(
            range(len(header)), key=lambda column: any(is_fraction(row[column]) for row in self._rows)
        )

    def difference(self, output: Path, strict: bool) -> str:
        """How `output` differs, or nothing. Only a `strict` comparison looks at the order."""
        rows, errors = read(output)[1:], STRICT if strict else LOOSE
        if len(rows) != len(self._rows):
            return f"{len(rows)} rows where DuckDB has {len(self._rows)}"
        if any(len(row) != len(self._columns) for row in rows):
            return f"a row does not have DuckDB's {len(self._columns)} columns"
        for own, wanted in zip(self._paired(rows), self._paired(self._rows), strict=True):
            if not all(is_close(*cells, errors) for cells in zip(own, wanted, strict=True)):
                return f"{own} where DuckDB has {wanted}"
        for number, (own, wanted) in enumerate(zip(rows, self._rows, strict=True), 1):
            if strict and not all(is_close(own[key], wanted[key], errors) for key in self._keys):
                return f"row {number} is out of order: {own} where DuckDB has {wanted}"
        return ""

    def _paired(self, rows: list[Row]) -> list[Row]:
        def rank(cell: str) -> tuple[float, str]:
            return (math.inf, cell) if (value := number(cell)) is None else (value, "")

        return sorted(rows, key=lambda row: [rank(row[column]) for column in self._columns])


def read(output: Path) -> list[Row]:
    with output.open(newline="") as file:
        # A null in the only column is a blank line.
        return [row or [""] for row in csv.reader(file)]


def number(cell: str) -> float | None:
    return float(cell) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", cell) else None


def is_fraction(cell: str) -> bool:
    return not (number(cell) or 0.0).is_integer()


def is_close(own: str, wanted: str, errors: tuple[float, float]) -> bool:
    a, b = number(own), number(wanted)
    if a is None or b is None:
        return own == wanted
    return math.isclose(a, b, rel_tol=errors[0], abs_tol=errors[1])
