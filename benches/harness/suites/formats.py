"""Quoted CSV, compressed directories and Hadoop's formats."""

from dataclasses import replace

from .. import tables
from ..check import SameRows
from ..goals import Faster, Within
from ..workload import Workload
from .core import SECONDARY

CSV_SORT = Workload(
    "csv-sort",
    "CSV with a header, by a quoted name",
    {"t": replace(tables.CUSTOMERS, form="csv")},
    "bykey sort {t} -k name -o {out}",
    sql="SELECT * FROM t ORDER BY name",
    polars=lambda t: t.sort("name"),
    check=SameRows(keys=(2,)),
    goals=(Faster(), Within(1.25, "tsv-sort")),
)
CSV_JOIN = Workload(
    "csv-join",
    "an ordered inner join of quoted CSV",
    {"customers": replace(tables.CUSTOMERS, form="csv"), "purchases": replace(tables.PURCHASES, form="csv")},
    "bykey join {customers} {purchases} -k id -o {out}",
    sql="SELECT id, name, note, balance, item FROM customers JOIN purchases USING (id) ORDER BY id",
    polars=lambda customers, purchases: customers.join(purchases, on="id").sort("id"),
    check=SameRows(keys=(1,)),
    goals=(Faster(), Within(1.25, "tsv-join")),
)


def as_tsv(workload: Workload, bykey: str) -> Workload:
    return replace(
        workload,
        name=workload.name.replace("csv", "tsv"),
        about="the same rows as tab-separated text",
        inputs={name: replace(table, form="tsv") for name, table in workload.inputs.items()},
        bykey=bykey,
        goals=(Faster(),),
    )


SUITE = [
    CSV_SORT,
    as_tsv(CSV_SORT, "bykey sort {t} -k 2 -o {out}"),
    CSV_JOIN,
    as_tsv(CSV_JOIN, "bykey join {customers} {purchases} -k 1 -o {out}"),
    *(
        replace(
            SECONDARY,
            name=table.form,
            about=f"`secondary` on a directory of {table.form} files",
            inputs={"t": table},
            gnu=None,
            goals=(Faster(1.5),),
        )
        for table in (
            replace(tables.EVENTS, rows=5 * tables.M, form="gzip"),
            replace(tables.EVENTS, rows=5 * tables.M, form="zstd"),
        )
    ),
    Workload(
        "hadoop-join",
        "`imei_join` from RCFile to RCFile, against the MapReduce job",
        {
            "devices": replace(tables.DEVICES, rows=10_000_000, form="rcfile"),
            "active": replace(tables.ACTIVE, rows=2_500_000, form="rcfile"),
        },
        "imei_join {devices} {active} {out} --parts 3",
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
