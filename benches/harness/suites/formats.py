"""Quoted CSV, `cat`, compression, encodings and Hadoop's formats."""

from dataclasses import replace

from .. import tables
from ..check import SameRows
from ..goals import FAST, Faster, Within
from ..source import Form
from ..workload import Workload
from .core import SECONDARY
from .shapes import sort

EVENTS = SECONDARY.inputs["t"]
LIKE_TSV = "Time on quoted CSV, over that on the same rows as TSV"

CSV_SORT = Workload(
    "csv-sort",
    "CSV with a header, by a quoted name",
    {"t": replace(tables.CUSTOMERS, form="csv")},
    "bykey sort {t} -k name -o {out}",
    sql="SELECT * FROM t ORDER BY name",
    polars=lambda t: t.sort("name"),
    check=SameRows(keys=(2,)),
    goals=(FAST, Within(1.25, "tsv-sort", LIKE_TSV)),
)
CSV_JOIN = Workload(
    "csv-join",
    "an ordered inner join of quoted CSV",
    {"customers": replace(tables.CUSTOMERS, form="csv"), "purchases": replace(tables.PURCHASES, form="csv")},
    "bykey join {customers} {purchases} -k id -o {out}",
    sql="SELECT id, name, note, balance, item FROM customers JOIN purchases USING (id) ORDER BY id",
    polars=lambda customers, purchases: customers.join(purchases, on="id").sort("id"),
    check=SameRows(keys=(1,)),
    goals=(FAST, Within(1.25, "tsv-join", LIKE_TSV)),
)


def as_tsv(workload: Workload, bykey: str) -> Workload:
    return replace(
        workload,
        name=workload.name.replace("csv", "tsv"),
        about="the same rows as tab-separated text",
        inputs={name: replace(table, form="tsv") for name, table in workload.inputs.items()},
        bykey=bykey,
        goals=(FAST,),
    )


def compressed(name: str, about: str, form: Form, files: int) -> Workload:
    table = replace(EVENTS, form=form, files=files)
    return replace(SECONDARY, name=name, about=about, inputs={"t": table}, gnu=None, goals=(FAST,))


def packing(name: str, extension: str) -> Workload:
    return replace(
        SECONDARY,
        name=f"{name}-output",
        about=f"`secondary` into one {name} file",
        output=f"out.tsv.{extension}",
        gnu=None,
        goals=(FAST,),
    )


def from_hive(form: Form, title: str) -> Workload:
    return replace(
        SECONDARY,
        name=form,
        about=f"`secondary` from {title}; peers read the same rows as TSV",
        inputs={"t": replace(EVENTS, form=form)},
        peers_read_tsv=True,
        goals=(FAST,),
    )


SUITE = [
    CSV_SORT,
    as_tsv(CSV_SORT, "bykey sort {t} -k 2 -o {out}"),
    CSV_JOIN,
    as_tsv(CSV_JOIN, "bykey join {customers} {purchases} -k 1 -o {out}"),
    Workload(
        "cat",
        "TSV to CSV, with quotes to add",
        {"t": tables.CUSTOMERS},
        "bykey cat {t} -o {out}",
        output="out.csv",
        sql="SELECT * FROM t",
        polars=lambda t: t,
        check=SameRows(),
        goals=(FAST,),
    ).sized(15_000_000),
    Workload(
        "cat-select",
        "`cat --select` of two of four columns",
        {"t": tables.CUSTOMERS},
        "bykey cat {t} --select 4,1 -o {out}",
        sql="SELECT balance, id FROM t",
        polars=lambda t: t.select("balance", "id"),
        check=SameRows(),
        goals=(FAST,),
    ).sized(15_000_000),
    compressed("gzip", "`secondary` on a directory of gzip files", "gzip", 16),
    compressed("zstd", "`secondary` on a directory of zstd files", "zstd", 16),
    compressed("one-gzip", "`secondary` on one gzip file", "gzip", 1),
    packing("gzip", "gz"),
    packing("zstd", "zst"),
    replace(
        sort(
            "encoding",
            "Chinese names by `--encoding gbk`; peers read the same rows in UTF-8",
            replace(tables.keyed("chinese", tables.chinese_names), form="gbk"),
        ),
        bykey="bykey sort {t} -k 1 --encoding gbk -o {out}",
        peers_read_tsv=True,
    ),
    from_hive("hive", "Hive's text"),
    from_hive("seqfile", "SequenceFiles"),
    from_hive("rcfile", "RCFiles"),
    Workload(
        "hadoop-join",
        "`imei_join` from RCFile to RCFile, against the MapReduce job",
        {
            "devices": replace(tables.DEVICES, rows=10_000_000, form="rcfile"),
            "active": replace(tables.ACTIVE, rows=2_500_000, form="rcfile"),
        },
        "imei_join {devices} {active} {out} --parts 3",
        output="out",
        hadoop="imei-join {devices} {active} {out} 3 --label column",
        view="bykey cat {out}",
        goals=(Faster(20),),
    ),
    Workload(
        "hadoop-sort",
        "`number_sort` with given cuts, against the MapReduce job",
        {"t": replace(tables.INTEGERS, rows=5 * tables.M)},
        "number_sort {out} {t} --cuts 99,50",
        hadoop="number-sort {out} {t}",
    ),
]
