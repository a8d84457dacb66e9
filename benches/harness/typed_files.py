"""Writes tables as Parquet, ORC and JSON Lines, and turns outputs in those formats into text to check."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import orc, parquet

from .source import TIME_FORMAT, ColumnType, Form, data_files

TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "decimal": pa.decimal128(15, 2),
    "double": pa.float64(),
    "time": pa.timestamp("ms"),
    "date": pa.date32(),
}


def write(blocks: Iterable[pl.DataFrame], columns: Mapping[str, ColumnType], form: Form, path: Path) -> None:
    """Parquet gets Snappy and a row group for each block. ORC gets zlib, as from Hive."""
    if form == "jsonl":
        with path.open("wb") as file:
            for block in blocks:
                block.write_ndjson(file)
        return
    schema = pa.schema({name: TYPES[kind] for name, kind in columns.items()})
    writer = orc.ORCWriter(path, compression="zlib") if form == "orc" else parquet.ParquetWriter(path, schema)
    with writer:
        for block in blocks:
            writer.write(block.to_arrow().cast(schema))


def write_text(output: Path, partition_by: str | None, header: bool, text: Path) -> None:
    """The rows of `output` as TSV. The column of its partitions comes last."""
    files = [file for file in data_files(output) if file.stat().st_size]
    if not files:
        text.touch()
        return
    if output.suffix == ".jsonl":
        rows = pl.scan_ndjson(files)
    elif partition_by:
        value = pl.col("path").str.extract(f"/{partition_by}=([^/]*)/").alias(partition_by)
        rows = pl.scan_parquet(files, include_file_paths="path").drop(partition_by, strict=False)
        rows = rows.with_columns(value).drop("path")
    else:
        rows = pl.scan_parquet(files)
    rows.sink_csv(
        text, separator="\t", quote_style="never", include_header=header, datetime_format=TIME_FORMAT
    )
