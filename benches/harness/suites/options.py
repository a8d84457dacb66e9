"""Options that change what is read or written, and start-up."""

from dataclasses import replace

from .. import tables
from ..check import SameRows
from ..goals import FAST, StartsQuickly
from ..tables import M
from ..workload import Workload
from .core import SECONDARY
from .shapes import RANDOM, RANDOM_KEYS, sort

SUITE = [
    replace(RANDOM, name="pipe", about="`random` from a pipe", bykey="bykey sort -k 1 -o {out}", mode="pipe"),
    replace(
        RANDOM, name="parts", about="`random` into 200 synced parts", bykey=f"{RANDOM.bykey} --parts 200"
    ),
    replace(
        RANDOM,
        name="hash-parts",
        about="`random` into 16 synced hash parts",
        bykey=f"{RANDOM.bykey} --parts 16 --partition hash",
        view="bykey sort {out} -k 1",
    ),
    replace(
        SECONDARY,
        name="bad-rows",
        about="`secondary` with `--bad-rows`, which one row in 1,000 is; peers read only the good ones",
        inputs={"t": replace(SECONDARY.inputs["t"], form="dirty")},
        bykey=f"{SECONDARY.bykey} --bad-rows {{temp}}/bad",
        peers_read_tsv=True,
        goals=(FAST,),
    ),
    Workload(
        "unique",
        "`--unique` on dictionary words",
        {"t": tables.WORDS},
        "bykey sort {t} --unique -o {out}",
        sql="SELECT DISTINCT word FROM t ORDER BY word",
        polars=lambda t: t.unique().sort("word"),
        goals=(FAST,),
    ).sized(30_000_000),
    Workload(
        "limit",
        "the first ten of 100-byte rows, by `--limit`",
        {"t": tables.RECORDS},
        "bykey sort {t} -k 1 --limit 10 -o {out}",
        sql="SELECT * FROM t ORDER BY k LIMIT 10",
        polars=lambda t: t.sort("k").head(10),
        goals=(FAST,),
    ).sized(30_000_000),
    Workload(
        "select",
        "`--select` of two of 50 columns",
        {"t": tables.WIDE},
        "bykey sort {t} -k 50 --select 50,2 -o {out}",
        sql="SELECT k, c2 FROM t ORDER BY k",
        polars=lambda t: t.select("k", "c2").sort("k"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
        most_rows=5 * M,
    ).sized(5_000_000),
    replace(
        sort(
            "start-up",
            "a small sort, with bykey's start-up and without the peers'",
            replace(RANDOM_KEYS, rows=1000),
        ),
        gnu="{sort} {t} > {out}",
        goals=(StartsQuickly(),),
        fixed_rows=1000,
    ),
]
