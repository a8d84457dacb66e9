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

    def rows(file: Path) -> pl.LazyFrame:
        frame = pl.scan_ndjson(file) if output.suffix == ".jsonl" else pl.scan_parquet(file)
        if not partition_by:
            return frame
        value = file.parent.name.removeprefix(f"{partition_by}=")
        return frame.drop(partition_by, strict=False).with_columns(pl.lit(value).alias(partition_by))

    frames = [rows(file) for file in data_files(output) if file.stat().st_size]
    if not frames:
        text.touch()
        return
    pl.concat(frames).sink_csv(
        text, separator="\t", quote_style="never", include_header=header, datetime_format=TIME_FORMAT
    )
