"""Has bykey, the first argument, partition a Parquet file, and reads the result with pyarrow and DuckDB."""

import datetime
import pathlib
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

VALUES = ["a", None, "", "../x", "a=b", "x,y", "two\nlines", "50%2F", "é ü+"]
rows = [
    {"k": VALUES[n % len(VALUES)], "id": n, "day": datetime.date(2016, 11, 1 + n % 2), "v": n * 7 % 5}
    for n in range(90)
]
table = pa.Table.from_pylist(rows)
pq.write_table(table, "t.parquet")

for job in [
    ["sort", "t.parquet", "-k", "k,v:desc,id"],
    ["sql", "select k, id, day + 0 as day, v from 't.parquet' order by k, v desc, id"],
]:
    subprocess.run([sys.argv[1], *job, "--partition-by", "day,k", "-o", "out", "--overwrite"], check=True)

    partitioning = ds.partitioning(pa.schema([table.field("day"), table.field("k")]), flavor="hive")
    assert ds.dataset("out", partitioning=partitioning).to_table().sort_by("id").to_pylist() == rows
    query = "from read_parquet('out/*/*/part-*', hive_partitioning = true) order by id"
    assert pa.table(duckdb.sql(query)).to_pylist() == rows

    for path in pathlib.Path("out").glob("*/*/part-*"):
        file = pq.ParquetFile(path)
        order, _ = pq.SortingColumn.to_ordering(file.schema_arrow, file.metadata.row_group(0).sorting_columns)
        assert file.schema_arrow.names == ["id", "v"]
        assert order == (("v", "descending"), ("id", "ascending")), order
        assert file.read().sort_by(list(order)) == file.read()
