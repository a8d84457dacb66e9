"""One run of a peer from and to S3, in a process of its own: `python -m harness.stores.peer JOB`.

It reports as `harness.peer` does. The endpoint and the keys come from the `AWS_*` variables, and are
handed to each peer by name, so that none looks for others. DuckDB takes no part: its wheel lacks the
extension that reads S3, which it would download.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..pace import Pace
from ..peer import literal
from ..self_timed import Step, measure, set_up


@dataclass(frozen=True)
class Job:
    peer: str
    workload: str
    sql: str
    #: By each table's name, the URL of its directory and the names of its columns, which are all text.
    inputs: dict[str, tuple[str, list[str]]]
    output: str
    temp: str
    threads: int
    other_way: bool
    pace: Pace


def settings() -> tuple[str, str, str, str]:
    names = ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION")
    endpoint, key, secret, region = (os.environ[f"AWS_{name}"] for name in names)
    return endpoint, key, secret, region


def polars(job: Job) -> Step:
    import polars as pl

    from ..suites import WORKLOADS

    names = ("aws_endpoint_url", "aws_access_key_id", "aws_secret_access_key", "aws_region")
    options = dict(zip(names, settings(), strict=True)) | {"aws_allow_http": "true"}
    plan = WORKLOADS[job.workload].polars
    assert plan

    def scan(url: str, columns: list[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            f"{url}/*",
            schema=dict.fromkeys(columns, pl.String()),
            has_header=False,
            separator="\t",
            quote_char=None,
            storage_options=options,
            credential_provider=None,
        )

    return lambda: plan(*(scan(*table) for table in job.inputs.values())).sink_csv(
        job.output,
        include_header=False,
        separator="\t",
        quote_style="never",
        engine="in-memory" if job.other_way else "streaming",
        storage_options=options,
        credential_provider=None,
    )


def datafusion(job: Job) -> Step:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext
    from datafusion.object_store import AmazonS3

    endpoint, key, secret, region = settings()
    bucket = job.output.split("/")[2]
    store = AmazonS3(
        bucket, region=region, access_key_id=key, secret_access_key=secret, endpoint=endpoint, allow_http=True
    )
    context = SessionContext(SessionConfig().with_target_partitions(job.threads))
    context.register_object_store("s3://", store, bucket)
    for name, (url, columns) in job.inputs.items():
        schema = pa.schema(dict.fromkeys(columns, pa.string() if job.other_way else pa.string_view()))
        context.register_csv(
            name, f"{url}/", schema=schema, has_header=False, delimiter="\t", file_extension=".tsv"
        )
    options = "'has_header' 'false', 'delimiter' '\t', 'quote_style' 'Never'"
    copy = f"COPY ({job.sql}) TO {literal(job.output)} STORED AS CSV OPTIONS ({options})"
    return lambda: context.sql(copy).collect()


def clickhouse(job: Job) -> Step:
    from chdb.session import Session

    endpoint, key, secret, _ = settings()

    def s3(url: str, *more: str) -> str:
        words = (url.replace("s3:/", endpoint, 1), key, secret, "TSV", *more)
        return f"s3({', '.join(map(literal, words))})"

    session = Session(job.temp)
    session.query(
        f"SET max_threads = {job.threads}, max_parsing_threads = {job.threads}, "
        "input_format_tsv_detect_header = 0, s3_truncate_on_insert = 1"
    )
    for name, (url, columns) in job.inputs.items():
        structure = ", ".join(f"{column} String" for column in columns)
        session.query(f"CREATE VIEW {name} AS SELECT * FROM {s3(f'{url}/*', structure)}")
    return lambda: session.query(f"INSERT INTO FUNCTION {s3(job.output)} {job.sql}")


PEERS: dict[str, Callable[[Job], Step]] = {
    "clickhouse": clickhouse,
    "polars": polars,
    "datafusion": datafusion,
}


def main() -> None:
    fields = json.loads(Path(sys.argv[1]).read_text())
    job = Job(**fields | {"pace": Pace(**fields["pace"])})
    set_up(job.peer, job.threads)
    # Each run writes over the object of the last.
    measure(PEERS[job.peer](job), job.pace, job.threads, clear=lambda: None)


if __name__ == "__main__":
    main()
