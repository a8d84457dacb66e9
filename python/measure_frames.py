"""Times queries over a frame of each library, beside the same queries over an Arrow file.

Run it where bykey, pandas, Polars and DuckDB are installed. It prints the table in docs/python.md.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow

import bykey

RUNS = 3

SALES = """select i as id, (hash(i) % 100000)::int as shop, 'city ' || hash(i, 1) % 1000 as city,
    hash(i, 2) % 1000000 / 100 as amount, timestamp '2024-01-01' + to_seconds(i) as sold,
    'order ' || hash(i, 3) % 10000000000 as note from range(10000000) rows(i)"""

QUERIES = {
    "group, 1 column": "select city, count(*) from t group by city",
    "group, 2 columns": "select shop, sum(id) from t group by shop",
    "group, 6 columns": "select city, sum(shop), count(amount), max(id), min(sold), max(note) "
    "from t group by city",
    "sort, 4 columns": "select id, city, sold from t order by shop",
}


def least_seconds(jobs: list[Callable[[], None]]) -> list[float]:
    """The best time of each job. They take turns, so that a busy moment slows them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(RUNS):
        for own, job in zip(times, jobs, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def run(query: str, table: Any) -> None:
    """Reads the query's result to its end."""
    for _ in bykey.sql(query, tables={"t": table}):
        pass


def export(frame: Any) -> None:
    """Has the frame's own library give all its batches."""
    for _ in pyarrow.RecordBatchReader.from_stream(frame):
        pass


def main() -> None:
    """Prints a row for each query, and one for the libraries' own work."""
    duckdb.sql(f"create table sales as {SALES}")
    table = pyarrow.table(duckdb.table("sales")).combine_chunks()
    frames = [table, table.to_pandas(), polars.from_arrow(table), duckdb.table("sales")]
    print("| query | file | pyarrow | pandas | Polars | DuckDB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sales.arrow")
        with pyarrow.ipc.new_file(path, table.schema) as file:
            file.write_table(table, max_chunksize=1 << 16)
        for name, query in QUERIES.items():
            base, *others = least_seconds([partial(run, query, own) for own in [path, *frames]])
            print(f"| {name} | {base:.2f} s |", *(f"{own / base:.2f}x |" for own in others), flush=True)
    exports = least_seconds([partial(export, frame) for frame in frames])
    print("| the export alone | |", *(f"{own:.2f} s |" for own in exports))


if __name__ == "__main__":
    main()
