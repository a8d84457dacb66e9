"""Runs the SQL tests' random queries in bykey and in DuckDB, and shows those whose rows differ."""

import argparse
import csv
import io
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

import duckdb

from .checkout import ROOT

TYPES = {
    "Integer": "BIGINT",
    "Decimal": "DECIMAL(12, 2)",
    "Wide": "HUGEINT",
    "Text": "VARCHAR",
    "Date": "DATE",
    "Timestamp": "TIMESTAMP",
}

#: The forms that DuckDB spells differently.
SPELLINGS = [
    (r"LEFT (SEMI|ANTI) JOIN", r"\1 JOIN"),
    (r"ASOF JOIN", "ASOF LEFT JOIN"),
    (r"MATCH_CONDITION (.*?) ON", r"ON \1 AND"),
]

AGREES = "agree"
NO_ANSWER = "have no answer in DuckDB"
DIFFERS = "differ"
SHOWN_CASES = 10
SHOWN_ROWS = 4

Row = tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """One line of examples/sql_cases.rs."""

    seed: int
    tables: dict[str, str]
    columns: list[tuple[str, str]]
    sql: str
    kinds: list[str]
    is_sorted: bool
    depends_on_order: bool

    def write(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in self.tables.items():
            (directory / f"{name}.csv").write_text(text)

    def canonical(self, rows: list[Row]) -> list[Row]:
        rows = [tuple(map(canonical, row, self.kinds)) for row in rows]
        return rows if self.is_sorted else sorted(rows)


def canonical(cell: str, kind: str) -> str:
    """bykey's numbers keep their own decimal places, and floats may differ in their last digits."""
    try:
        if cell and kind in ("Ratio", "Float"):
            # The offset moves the rounding's ties off round numbers, and absorbs noise around zero.
            return f"{float(cell) + 0.0123456789:.7g}"
        if cell and kind in ("Integer", "Decimal", "Wide"):
            return str(Decimal(cell).as_integer_ratio()).removesuffix(", 1)").strip("()")
    except (ValueError, InvalidOperation):
        pass
    return cell


def duckdb_rows(database: duckdb.DuckDBPyConnection, case: Case, directory: Path) -> list[Row]:
    columns = {name: TYPES[kind] for name, kind in case.columns}
    for name in case.tables:
        database.execute(
            f"CREATE OR REPLACE TABLE {name} AS FROM read_csv('{directory / name}.csv', header = true, "
            f"auto_detect = false, columns = {columns})"
        )
    sql = case.sql
    for pattern, spelling in SPELLINGS:
        sql = re.sub(pattern, spelling, sql)
    texts = database.sql(sql).project("CAST(COLUMNS(*) AS VARCHAR)").fetchall()
    # CSV spells null and the empty text alike.
    return [tuple(cell or "" for cell in row) for row in texts]


def difference(bykey: Path, case: Case, directory: Path, expected: list[Row]) -> str | None:
    """How bykey's answer departs from the `expected` rows."""
    command = [str(bykey), "sql", case.sql, "--tables", str(directory)]
    try:
        ran = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        return "bykey hangs"
    if ran.returncode:
        return ran.stderr.strip()
    rows = [tuple(row or [""]) for row in csv.reader(io.StringIO(ran.stdout))]
    actual, expected = case.canonical(rows[1:]), case.canonical(expected)
    if actual == expected:
        return None
    ours, theirs = Counter(actual), Counter(expected)
    if ours == theirs:
        return "the rows are in another order"
    only_ours, only_theirs = (list(rest.elements())[:SHOWN_ROWS] for rest in (ours - theirs, theirs - ours))
    return f"only in bykey:  {only_ours}\nonly in DuckDB: {only_theirs}"


def main() -> int:
    parser = argparse.ArgumentParser("benches/run --check-sql", description=__doc__)
    parser.add_argument("seeds", nargs="?", default="0..2000", metavar="FROM..TO", help="default: 0..2000")
    parser.add_argument("--bin", type=Path, metavar="DIR", help="a build with examples (default: make one)")
    args = parser.parse_args()
    if not re.fullmatch(r"\d+\.\.\d+", args.seeds):
        parser.error("give the seeds as FROM..TO")
    if not args.bin:
        subprocess.run(["cargo", "build", "--bin", "bykey", "--example", "sql_cases"], cwd=ROOT, check=True)
        metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT)
        args.bin = Path(json.loads(metadata)["target_directory"]) / "debug"

    lines = subprocess.check_output([args.bin / "examples/sql_cases", *args.seeds.split("..")])
    cases = [Case(**json.loads(line)) for line in lines.splitlines()]
    database = duckdb.connect(config={"threads": 1})
    outcomes: Counter[str] = Counter()
    failures: list[tuple[Case, str]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in (case for case in cases if not case.depends_on_order):
            case.write(Path(scratch))
            try:
                expected = duckdb_rows(database, case, Path(scratch))
            except duckdb.Error as error:
                outcomes[f"{NO_ANSWER} ({str(error).split(':')[0]})"] += 1
                database = duckdb.connect(config={"threads": 1})
                continue
            problem = difference(args.bin / "bykey", case, Path(scratch), expected)
            outcomes[DIFFERS if problem else AGREES] += 1
            failures += [(case, problem)] if problem else []

    # The shortest queries are the easiest to follow.
    for case, problem in sorted(failures, key=lambda failure: len(failure[0].sql))[:SHOWN_CASES]:
        kept = ROOT / "benches/.work/check-sql" / str(case.seed)
        case.write(kept)
        print(f"# seed {case.seed}, tables in {kept}\n{case.sql}\n{problem}\n")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return 1 if failures or not outcomes[AGREES] else 0


if __name__ == "__main__":
    sys.exit(main())
