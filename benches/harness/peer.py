"""One run of a library peer, in a process of its own: `python -m harness.peer JOB`.

Each peer's function imports it and declares the inputs, which is not timed, and returns the step that is.
The process prints a line when that step starts, and its seconds and memory when it ends.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .process import resident
from .source import TIME_FORMAT, ColumnType, Source

Step = Callable[[], object]

#: By an output's extension, its codec and the level that comes nearest to the size of bykey's files.
CODECS: dict[str, tuple[Literal["gzip", "zstd"], int]] = {".gz": ("gzip", 2), ".zst": ("zstd", 1)}
#: The peers that have two ways to run, of which the job decides the faster.
TWO_WAYS = ("polars", "datafusion")


@dataclass(frozen=True)
class Job:
    peer: str
    workload: str
    sql: str
    inputs: dict[str, Source]
    output: str
    temp: str
    threads: int
    #: In MiB.
    memory: int | None
    #: Whether the inputs are loaded into memory before the timing starts.
    preload: bool
    #: Picks the second way of a peer in `TWO_WAYS`.
    other_way: bool

    @property
    def csv(self) -> bool:
        """Whether the inputs are CSV. They then have a header, and so has the output."""
        return next(iter(self.inputs.values())).csv

    @property
    def writes_csv(self) -> bool:
        return self.output.endswith(".csv")

    @property
    def codec(self) -> tuple[Literal["gzip", "zstd"], int] | None:
        return CODECS.get(Path(self.output).suffix)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def duckdb(job: Job) -> Step:
    import duckdb

    types = {
        "text": "VARCHAR",
        "int32": "INT",
        "int64": "BIGINT",
        "decimal": "DECIMAL(15,2)",
        "time": "TIMESTAMP",
        "date": "DATE",
    }
    db = duckdb.connect(config={"threads": job.threads, "temp_directory": job.temp})
    db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    if job.memory:
        db.execute(f"SET memory_limit = '{job.memory}MiB'")
    reading, writing = (
        [f"header {job.csv}", *(["quote '\"'", "escape '\"'"] if csv else ["delim '\t'", "quote ''"])]
        for csv in (job.csv, job.writes_csv)
    )
    for name, source in job.inputs.items():
        columns = {column: types[kind] for column, kind in source.columns.items()}
        options = ", ".join(option.replace(" ", " = ", 1) for option in reading)
        scan = f"read_csv({literal(source.glob)}, columns = {columns}, auto_detect = false, {options})"
        db.execute(f"CREATE {'TABLE' if job.preload else 'VIEW'} {name} AS FROM {scan}")
    # It picks the codec by the extension, at that codec's default level.
    return lambda: db.execute(f"COPY ({job.sql}) TO {literal(job.output)} (FORMAT csv, {', '.join(writing)})")


def datafusion(job: Job) -> Step:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    types = {
        "text": pa.string() if job.other_way else pa.string_view(),
        "int32": pa.int32(),
        "int64": pa.int64(),
        "decimal": pa.decimal128(15, 2),
        "time": pa.timestamp("s"),
        "date": pa.date32(),
    }
    context = SessionContext(SessionConfig().with_target_partitions(job.threads))
    for name, source in job.inputs.items():
        context.register_csv(
            name,
            source.path,
            schema=pa.schema({column: types[kind] for column, kind in source.columns.items()}),
            has_header=job.csv,
            delimiter="," if job.csv else "\t",
            file_extension=source.files[0].suffix,
            file_compression_type=source.form if source.form in ("gzip", "zstd") else None,
        )
        if job.preload:
            loaded = context.table(name).collect_partitioned()
            context.deregister_table(name)
            context.register_record_batches(name, [part for part in loaded if part])
    separator = "," if job.writes_csv else "\t"
    options = f"'has_header' '{job.csv}', 'delimiter' '{separator}', 'datetime_format' '{TIME_FORMAT}'"
    options += f", 'timestamp_format' '{TIME_FORMAT}'"
    options += "" if job.writes_csv else ", 'quote_style' 'Never'"
    options += ", 'compression' '{}', 'compression_level' '{}'".format(*job.codec) if job.codec else ""
    copy = f"COPY ({job.sql}) TO {literal(job.output)} STORED AS CSV OPTIONS ({options})"
    return lambda: context.sql(copy).collect()


def clickhouse(job: Job) -> Step:
    from chdb.session import Session

    types = {
        "text": "String",
        "int32": "Int32",
        "int64": "Int64",
        "decimal": "Decimal(15,2)",
        "time": "DateTime",
        "date": "Date",
    }
    settings: dict[str, int | str] = {
        "max_threads": job.threads,
        "max_parsing_threads": job.threads,
        "input_format_tsv_detect_header": 0,
        "output_format_decimal_trailing_zeros": 1,
        "date_time_input_format": "'basic'",
        "session_timezone": "'UTC'",
    }
    if "lineitem" in job.inputs and "region" in job.inputs:
        # TPC-H needs SQL's nulls from an outer join, and from a sum of no rows.
        settings |= {"join_use_nulls": 1, "aggregate_functions_null_for_empty": 1}
        settings["format_csv_null_representation"] = "''"
    if job.memory:
        # A hard limit would only make it fail, so it is told when to spill.
        for operator in ("sort", "group_by", "join"):
            settings[f"max_bytes_before_external_{operator}"] = job.memory << 19
            settings[f"max_bytes_ratio_before_external_{operator}"] = 0
        # Mapped input would count as resident.
        settings["storage_file_read_method"] = "'pread'"
    session = Session(job.temp)
    session.query("SET " + ", ".join(f"{name} = {value}" for name, value in settings.items()))
    form = "CSVWithNames" if job.csv else "TSV"
    for name, source in job.inputs.items():
        columns = ", ".join(f"{column} {types[kind]}" for column, kind in source.columns.items())
        relation = f"TABLE {name} ENGINE = Memory" if job.preload else f"VIEW {name}"
        session.query(f"CREATE {relation} AS SELECT * FROM file({literal(source.glob)}, {form}, '{columns}')")
    codec = "COMPRESSION '{}' LEVEL {}".format(*job.codec) if job.codec else ""
    written = "CSV" if job.writes_csv and not job.csv else form
    # It would work out TPC-H's `0.06 + 0.01` in floats, and miss the rows at that bound.
    sql = re.sub(r"(0\.\d\d) ([-+]) (0\.\d\d)\b", r"toDecimal32('\1', 2) \2 toDecimal32('\3', 2)", job.sql)
    return lambda: session.query(f"{sql} INTO OUTFILE {literal(job.output)} {codec} FORMAT {written}")


def polars(job: Job) -> Step:
    import polars as pl

    from .suites import WORKLOADS

    types: dict[ColumnType, pl.DataType] = {
        "text": pl.String(),
        "int32": pl.Int32(),
        "int64": pl.Int64(),
        "decimal": pl.Decimal(15, 2),
        "time": pl.Datetime("ms"),
        "date": pl.Date(),
    }
    frames = [
        pl.scan_csv(
            source.glob,
            schema={column: types[kind] for column, kind in source.columns.items()},
            has_header=job.csv,
            separator="," if job.csv else "\t",
            quote_char='"' if job.csv else None,
        )
        for source in job.inputs.values()
    ]
    if job.preload:
        frames = [frame.collect().lazy() for frame in frames]

    def query(*frames: pl.LazyFrame) -> pl.LazyFrame:
        return pl.SQLContext(dict(zip(job.inputs, frames, strict=True)), eager=False).execute(job.sql)

    plan = WORKLOADS[job.workload].polars or query
    return lambda: plan(*frames).sink_csv(
        job.output,
        include_header=job.csv,
        separator="," if job.writes_csv else "\t",
        quote_style="necessary" if job.writes_csv else "never",
        compression=job.codec[0] if job.codec else "uncompressed",
        compression_level=job.codec[1] if job.codec else None,
        datetime_format=TIME_FORMAT,
        engine="in-memory" if job.other_way else "streaming",
    )


def main() -> None:
    fields = json.loads(Path(sys.argv[1]).read_text())
    job = Job(**fields | {"inputs": {name: Source(**source) for name, source in fields["inputs"].items()}})
    os.environ["POLARS_MAX_THREADS"] = os.environ["TOKIO_WORKER_THREADS"] = str(job.threads)
    # If the machine runs out of memory, this is the process to end.
    Path("/proc/self/oom_score_adj").write_text("1000")
    # numpy, which several peers import, would start threads that spin beside the query.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    step = {"duckdb": duckdb, "datafusion": datafusion, "clickhouse": clickhouse, "polars": polars}[job.peer](
        job
    )
    idle = 0 if job.preload else resident("self", "VmRSS")
    print("started", flush=True)
    start = time.perf_counter()
    step()
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak": resident("self", "VmHWM") - idle}), flush=True)
    # Shutting an engine down is slow and no part of the job.
    os._exit(0)


if __name__ == "__main__":
    main()
