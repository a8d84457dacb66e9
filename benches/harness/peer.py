"""One run of a library peer, in a process of its own: `python -m harness.peer JOB`.

Each peer's function imports it and declares the inputs, which is not timed, and returns the step that is.
"""

import importlib
import json
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .pace import Pace
from .process import resident, run_self_timed
from .results import Run
from .self_timed import Step, measure, set_up
from .source import TIME_FORMAT, TYPED_FORMS, ColumnType, Source, remove

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

#: By an output's extension, its codec and the level that comes nearest to the size of bykey's files.
CODECS: dict[str, tuple[Literal["gzip", "zstd"], int]] = {".gz": ("gzip", 2), ".zst": ("zstd", 1)}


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
    #: The column that makes the output a directory of Parquet for each of its values.
    partition_by: str | None = None
    pace: Pace = field(default_factory=Pace)
    #: More directories to import from.
    module_path: list[str] = field(default_factory=list)

    @property
    def csv(self) -> bool:
        """Whether the inputs are CSV, and so have a header."""
        return next(iter(self.inputs.values())).csv

    @property
    def header(self) -> bool:
        """Whether an output of text has a header, as it has if the inputs name their columns."""
        return self.csv or next(iter(self.inputs.values())).form in TYPED_FORMS

    @property
    def writes(self) -> str:
        """The output's format: `parquet`, `jsonl` or `text`."""
        return {".parquet": "parquet", ".jsonl": "jsonl"}.get(Path(self.output).suffix, "text")

    @property
    def writes_csv(self) -> bool:
        return self.output.endswith(".csv")

    @property
    def codec(self) -> tuple[Literal["gzip", "zstd"], int] | None:
        return CODECS.get(Path(self.output).suffix)

    def run(self, scratch: Path, timeout: float) -> Run:
        (scratch / "job.json").write_text(json.dumps(asdict(self)))
        run = run_self_timed("harness.peer", scratch / "job.json", timeout, self.pace, self.peer)
        run.other_way = self.other_way
        return run


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def orc_dataset(source: Source) -> "Dataset":
    """For the peers that have no ORC reader of their own. pyarrow reads the files on all its threads."""
    from pyarrow import dataset

    return dataset.dataset(source.path, format="orc")


def duckdb(job: Job) -> Step:
    import duckdb

    types = {
        "text": "VARCHAR",
        "int32": "INT",
        "int64": "BIGINT",
        "decimal": "DECIMAL(15,2)",
        "double": "DOUBLE",
        "time": "TIMESTAMP",
        "date": "DATE",
    }
    db = duckdb.connect(config={"threads": job.threads, "temp_directory": job.temp})
    db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    db.execute("SET parquet_metadata_cache = true")
    if job.memory:
        db.execute(f"SET memory_limit = '{job.memory}MiB'")
    reading, writing = (
        [f"header {job.header}", *(["quote '\"'", "escape '\"'"] if csv else ["delim '\t'", "quote ''"])]
        for csv in (job.csv, job.writes_csv)
    )
    for name, source in job.inputs.items():
        columns = {column: types[kind] for column, kind in source.columns.items()}
        options = ", ".join(option.replace(" ", " = ", 1) for option in reading)
        files = literal(source.glob)
        match source.form:
            case "parquet":
                scan = f"read_parquet({files})"
            case "dates":
                scan = f"read_parquet({files}, hive_partitioning = true, hive_types = {{'dt': VARCHAR}})"
            case "jsonl":
                scan = f"read_json({files}, columns = {columns}, format = 'newline_delimited')"
            case "orc":
                db.register(scan := f"{name}_files", orc_dataset(source))
            case _:
                scan = f"read_csv({files}, columns = {columns}, auto_detect = false, {options})"
        db.execute(f"CREATE {'TABLE' if job.preload else 'VIEW'} {name} AS FROM {scan}")
    # It picks a text's codec by the extension, at that codec's default level. Its Parquet has Snappy.
    written = {"parquet": "parquet", "jsonl": "json", "text": f"csv, {', '.join(writing)}"}[job.writes]
    if job.partition_by:
        db.execute("SET partitioned_write_max_open_files = 1000")
        written += f", PARTITION_BY ({job.partition_by})"
    return lambda: db.execute(f"COPY ({job.sql}) TO {literal(job.output)} (FORMAT {written})")


def datafusion(job: Job) -> Step:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    types = {
        "text": pa.string() if job.other_way else pa.string_view(),
        "int32": pa.int32(),
        "int64": pa.int64(),
        "decimal": pa.decimal128(15, 2),
        "double": pa.float64(),
        "time": pa.timestamp("s"),
        "date": pa.date32(),
    }
    config = SessionConfig().with_target_partitions(job.threads)
    # Its second way has other strings for text, and filters Parquet's rows while it decodes them.
    config = config.set("datafusion.execution.parquet.pushdown_filters", str(job.other_way).lower())
    context = SessionContext(config)
    for name, source in job.inputs.items():
        schema = pa.schema({column: types[kind] for column, kind in source.columns.items()})
        match source.form:
            case "parquet" | "dates":
                partitions = [("dt", pa.string())] if source.form == "dates" else []
                context.register_parquet(name, source.path, table_partition_cols=partitions)
            case "jsonl":
                context.register_json(name, source.path, schema=schema, file_extension=".jsonl")
            case "orc":
                context.register_dataset(name, orc_dataset(source))
            case _:
                context.register_csv(
                    name,
                    source.path,
                    schema=schema,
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
    options = f"'has_header' '{job.header}', 'delimiter' '{separator}', 'datetime_format' '{TIME_FORMAT}'"
    options += f", 'timestamp_format' '{TIME_FORMAT}'"
    options += "" if job.writes_csv else ", 'quote_style' 'Never'"
    options += ", 'compression' '{}', 'compression_level' '{}'".format(*job.codec) if job.codec else ""
    partitioned = f"PARTITIONED BY ({job.partition_by})" if job.partition_by else ""
    written = {
        "parquet": f"PARQUET {partitioned} OPTIONS ('compression' 'snappy')",
        "jsonl": "JSON",
        "text": f"CSV OPTIONS ({options})",
    }[job.writes]
    copy = f"COPY ({job.sql}) TO {literal(job.output)} STORED AS {written}"
    return lambda: context.sql(copy).collect()


def clickhouse(job: Job) -> Step:
    from chdb.session import Session

    types = {
        "text": "String",
        "int32": "Int32",
        "int64": "Int64",
        "decimal": "Decimal(15,2)",
        "double": "Float64",
        "time": "DateTime",
        "date": "Date",
    }
    settings: dict[str, int | str] = {
        "max_threads": job.threads,
        "max_parsing_threads": job.threads,
        "input_format_tsv_detect_header": 0,
        "output_format_decimal_trailing_zeros": 1,
        "format_csv_null_representation": "''",
        "format_tsv_null_representation": "''",
        # A later run must not reuse the first one's work.
        "use_query_condition_cache": 0,
        "date_time_input_format": "'basic'",
        "session_timezone": "'UTC'",
        "output_format_parquet_compression_method": "'snappy'",
        "output_format_json_quote_64bit_integers": 0,
    }
    if "lineitem" in job.inputs and "region" in job.inputs:
        # TPC-H needs SQL's nulls from an outer join, and from a sum of no rows.
        settings |= {"join_use_nulls": 1, "aggregate_functions_null_for_empty": 1}
    if job.memory:
        # A hard limit would only make it fail, so it is told when to spill.
        for operator in ("sort", "group_by", "join"):
            settings[f"max_bytes_before_external_{operator}"] = job.memory << 19
            settings[f"max_bytes_ratio_before_external_{operator}"] = 0
        # Mapped input would count as resident.
        settings["storage_file_read_method"] = "'pread'"
    session = Session(job.temp)
    session.query("SET " + ", ".join(f"{name} = {value}" for name, value in settings.items()))
    forms = {
        "csv": "CSVWithNames",
        "parquet": "Parquet",
        "dates": "Parquet",
        "orc": "ORC",
        "jsonl": "JSONEachRow",
    }
    for name, source in job.inputs.items():
        columns = ", ".join(f"{column} {types[kind]}" for column, kind in source.columns.items())
        form, columns = forms.get(source.form, "TSV"), columns + ", dt String" * (source.form == "dates")
        relation = f"TABLE {name} ENGINE = Memory" if job.preload else f"VIEW {name}"
        session.query(f"CREATE {relation} AS SELECT * FROM file({literal(source.glob)}, {form}, '{columns}')")
    codec = "COMPRESSION '{}' LEVEL {}".format(*job.codec) if job.codec else ""
    text = ("CSVWithNames" if job.header else "CSV") if job.writes_csv else "TSV"
    written = forms.get(job.writes, text)
    # It would work out TPC-H's `0.06 + 0.01` in floats, and miss the rows at that bound.
    sql = re.sub(r"(0\.\d\d) ([-+]) (0\.\d\d)\b", r"toDecimal32('\1', 2) \2 toDecimal32('\3', 2)", job.sql)
    if job.partition_by:
        files = literal(f"{job.output}/{job.partition_by}={{_partition_id}}/part.parquet")
        return lambda: session.query(
            f"INSERT INTO FUNCTION file({files}, Parquet) PARTITION BY {job.partition_by} {sql}"
        )
    return lambda: session.query(f"{sql} INTO OUTFILE {literal(job.output)} {codec} FORMAT {written}")


def polars(job: Job) -> Step:
    import polars as pl

    from .suites import WORKLOADS

    types: dict[ColumnType, pl.DataType] = {
        "text": pl.String(),
        "int32": pl.Int32(),
        "int64": pl.Int64(),
        "decimal": pl.Decimal(15, 2),
        "double": pl.Float64(),
        "time": pl.Datetime("ms"),
        "date": pl.Date(),
    }

    def scan(source: Source) -> pl.LazyFrame:
        schema = {column: types[kind] for column, kind in source.columns.items()}
        match source.form:
            case "parquet":
                return pl.scan_parquet(source.path)
            case "dates":
                return pl.scan_parquet(source.path, hive_partitioning=True, hive_schema={"dt": pl.String})
            case "jsonl":
                return pl.scan_ndjson(source.path, schema=schema)
            case "orc":
                return pl.scan_pyarrow_dataset(orc_dataset(source))
            case _:
                separator, quote = (",", '"') if job.csv else ("\t", None)
                return pl.scan_csv(
                    source.glob, schema=schema, has_header=job.csv, separator=separator, quote_char=quote
                )

    frames = [scan(source) for source in job.inputs.values()]
    if job.preload:
        frames = [frame.collect().lazy() for frame in frames]

    def query(*frames: pl.LazyFrame) -> pl.LazyFrame:
        return pl.SQLContext(dict(zip(job.inputs, frames, strict=True)), eager=False).execute(job.sql)

    plan = WORKLOADS[job.workload].polars or query
    engine: Literal["in-memory", "streaming"] = "in-memory" if job.other_way else "streaming"
    if job.writes == "parquet":
        key = job.partition_by
        target = pl.PartitionBy(job.output, key=key, include_key=False) if key else job.output
        return lambda: plan(*frames).sink_parquet(target, compression="snappy", mkdir=True, engine=engine)
    if job.writes == "jsonl":
        return lambda: plan(*frames).sink_ndjson(job.output, engine=engine)
    return lambda: plan(*frames).sink_csv(
        job.output,
        include_header=job.header,
        separator="," if job.writes_csv else "\t",
        quote_style="necessary" if job.writes_csv else "never",
        compression=job.codec[0] if job.codec else "uncompressed",
        compression_level=job.codec[1] if job.codec else None,
        datetime_format=TIME_FORMAT,
        engine=engine,
    )


def bykey_module(job: Job) -> Step:
    """bykey's own Python module, which is timed as the peers' modules are."""
    bykey = importlib.import_module("bykey")
    tables = {name: source.path for name, source in job.inputs.items()}
    flags = {"output": job.output, "workers": job.threads, "no_header": not job.header}
    return lambda: bykey.sql(job.sql, tables=tables, **flags)


STEPS: dict[str, Callable[[Job], Step]] = {
    "duckdb": duckdb,
    "datafusion": datafusion,
    "clickhouse": clickhouse,
    "polars": polars,
    "bykey": bykey_module,
}


def main() -> None:
    fields = json.loads(Path(sys.argv[1]).read_text())
    inputs = {name: Source(**source) for name, source in fields["inputs"].items()}
    job = Job(**fields | {"inputs": inputs, "pace": Pace(**fields["pace"])})
    set_up(job.peer, job.threads, limits_memory=bool(job.memory))
    sys.path += job.module_path
    step = STEPS[job.peer](job)
    idle = 0 if job.preload else resident("self", "VmRSS")
    measure(step, job.pace, job.threads, lambda: remove(Path(job.output)), idle)


if __name__ == "__main__":
    main()
