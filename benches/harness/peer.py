"""One run of a library peer, in a process of its own: `python -m harness.peer JOB`.

Each peer's function imports it and declares the inputs, which is not timed, and returns the step that is.
The process prints a line when that step starts, and its seconds and memory when it ends.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .process import resident
from .source import TIME_FORMAT, ColumnType, Source

Step = Callable[[], object]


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
    #: Set on every second run. Where a peer has two ways and the job decides which is faster, it gets both.
    other_way: bool

    @property
    def csv(self) -> bool:
        return next(iter(self.inputs.values())).csv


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
    }
    db = duckdb.connect(config={"threads": job.threads, "temp_directory": job.temp})
    db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    if job.memory:
        db.execute(f"SET memory_limit = '{job.memory}MiB'")
    dialect = "header true, quote '\"', escape '\"'" if job.csv else "header false, delim '\t', quote ''"
    for name, source in job.inputs.items():
        columns = {column: types[kind] for column, kind in source.columns.items()}
        options = ", ".join(option.replace(" ", " = ", 1) for option in dialect.split(", "))
        scan = f"read_csv({literal(source.glob)}, columns = {columns}, auto_detect = false, {options})"
        db.execute(f"CREATE {'TABLE' if job.preload else 'VIEW'} {name} AS FROM {scan}")
    return lambda: db.execute(f"COPY ({job.sql}) TO {literal(job.output)} (FORMAT csv, {dialect})")


def datafusion(job: Job) -> Step:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    types = {
        "text": pa.string() if job.other_way else pa.string_view(),
        "int32": pa.int32(),
        "int64": pa.int64(),
        "decimal": pa.decimal128(15, 2),
        "time": pa.timestamp("s"),
    }
    context = SessionContext(SessionConfig().with_target_partitions(job.threads))
    separator = "," if job.csv else "\t"
    for name, source in job.inputs.items():
        context.register_csv(
            name,
            source.path,
            schema=pa.schema({column: types[kind] for column, kind in source.columns.items()}),
            has_header=job.csv,
            delimiter=separator,
            file_extension=source.files[0].suffix,
            file_compression_type=source.form if source.form in ("gzip", "zstd") else None,
        )
        if job.preload:
            loaded = context.table(name).collect_partitioned()
            context.deregister_table(name)
            context.register_record_batches(name, [part for part in loaded if part])
    options = f"'has_header' '{job.csv}', 'delimiter' '{separator}', 'datetime_format' '{TIME_FORMAT}'"
    options += f", 'timestamp_format' '{TIME_FORMAT}'"
    options += "" if job.csv else ", 'quote_style' 'Never'"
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
    }
    settings: dict[str, int | str] = {
        "max_threads": job.threads,
        "max_parsing_threads": job.threads,
        "input_format_tsv_detect_header": 0,
        "output_format_decimal_trailing_zeros": 1,
        "date_time_input_format": "'basic'",
        "session_timezone": "'UTC'",
    }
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
    return lambda: session.query(f"{job.sql} INTO OUTFILE {literal(job.output)} FORMAT {form}")


def polars(job: Job) -> Step:
    import polars as pl

    from .suites import WORKLOADS

    types: dict[ColumnType, pl.DataType] = {
        "text": pl.String(),
        "int32": pl.Int32(),
        "int64": pl.Int64(),
        "decimal": pl.Decimal(15, 2),
        "time": pl.Datetime("ms"),
    }
    separator = "," if job.csv else "\t"
    frames = [
        pl.scan_csv(
            source.glob,
            schema={column: types[kind] for column, kind in source.columns.items()},
            has_header=job.csv,
            separator=separator,
            quote_char='"' if job.csv else None,
        )
        for source in job.inputs.values()
    ]
    if job.preload:
        frames = [frame.collect().lazy() for frame in frames]
    plan = WORKLOADS[job.workload].polars
    assert plan
    return lambda: plan(*frames).sink_csv(
        job.output,
        include_header=job.csv,
        separator=separator,
        quote_style="necessary" if job.csv else "never",
        datetime_format=TIME_FORMAT,
        engine="in-memory" if job.other_way else "streaming",
    )


def main() -> None:
    fields = json.loads(Path(sys.argv[1]).read_text())
    job = Job(**fields | {"inputs": {name: Source(**source) for name, source in fields["inputs"].items()}})
    os.environ["POLARS_MAX_THREADS"] = os.environ["TOKIO_WORKER_THREADS"] = str(job.threads)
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
