"""Other shapes of keys, rows and jobs, and data that this project did not make up."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..check import SameRows, SortedInput
from ..data import Table
from ..goals import Faster, Goal, Under, Within
from ..tables import M, digits, keyed, letters, one_of, rising
from ..workload import Workload
from .core import INNER_JOIN, SEMI_JOIN

FAST = Faster(past_seconds=0.5)
LIKE_RANDOM = Within(1.6, "random")


def sort(name: str, about: str, table: Table, *goals: Goal, key: str = "1") -> Workload:
    """A sort by the column `k`, which is bykey's `key`."""
    return Workload(
        name,
        about,
        {"t": table},
        f"bykey sort {{t}} -k {key} -o {{out}}",
        sql="SELECT * FROM t ORDER BY k",
        polars=lambda t: t.sort("k"),
        check=SameRows(keys=(list(table.columns).index("k") + 1,)),
        goals=(FAST, *goals),
    )


RANDOM_KEYS = keyed("random", lambda b: digits(b.below(10**16), 16))
RANDOM = sort("random", "32-byte rows by a random 16-digit key", RANDOM_KEYS)
PREFIX = "warehouse/europe/2016/11/26/devices/android/channels/preinstalled/partners/imei="

KEY_ORDERS = [
    RANDOM,
    sort("sorted", "keys in order", keyed("sorted", lambda b: rising(b, b.index)), Within(1, "random")),
    sort(
        "reversed",
        "keys in reverse",
        keyed("reversed", lambda b: rising(b, b.total - 1 - b.index)),
        LIKE_RANDOM,
    ),
    sort(
        "nearly-sorted", "1% of keys out of place", keyed("nearly-sorted", tables.nearly_sorted), LIKE_RANDOM
    ),
    sort(
        "three-values",
        "three distinct keys",
        keyed("three-values", lambda b: one_of(b, ["1" * 16, "5" * 16, "9" * 16])),
        LIKE_RANDOM,
    ),
    sort("shifting", "keys that shift along the file", keyed("shifting", tables.shifting), LIKE_RANDOM),
    sort(
        "prefix",
        "96-byte keys that share 80 bytes",
        keyed("prefix", lambda b: PREFIX + letters(b, 16), rows=3 * M),
        Within(1.6, "long-keys"),
    ),
    replace(
        sort("long-keys", "random 96-byte keys", keyed("long-keys", lambda b: letters(b, 96), rows=3 * M)),
        against=(),
        check=SortedInput(),
        goals=(),
    ),
]

KEY_TYPES = [
    sort("decimals", "signed decimal keys", keyed("decimals", tables.decimals, "decimal"), key="1:num"),
    sort(
        "times",
        "ISO 8601 keys",
        keyed("times", lambda b: tables.instants(b.below(10**8)), "time"),
        key="1:time",
    ),
    Workload(
        "nocase",
        "dictionary words, ignoring case",
        {"t": keyed("nocase", lambda b: one_of(b, tables.dictionary()))},
        "bykey sort {t} -k 1:nocase -o {out}",
        sql="SELECT * FROM t ORDER BY lower(k)",
        polars=lambda t: t.sort(pl.col("k").str.to_lowercase()),
        check=SameRows(keys=(1,), nocase=True),
        goals=(FAST,),
    ),
    Workload(
        "four-keys",
        "a key of four columns",
        {"t": tables.SALES},
        "bykey sort {t} -k 1,2:num,3,4:num:desc -o {out}",
        sql="SELECT * FROM t ORDER BY region, shop, item, price DESC",
        polars=lambda t: t.sort("region", "shop", "item", "price", descending=[False, False, False, True]),
        goals=(FAST,),
    ),
    replace(sort("wide", "a key in the last of 50 columns", tables.WIDE, key="50"), most_rows=5 * M),
    replace(sort("long-rows", "10 KB rows", tables.LONG), most_rows=200_000),
]

OPTIONS = [
    replace(RANDOM, name="pipe", about="`random` from a pipe", bykey="bykey sort -k 1 -o {out}", mode="pipe"),
    replace(
        RANDOM, name="parts", about="`random` into 200 synced parts", bykey=f"{RANDOM.bykey} --parts 200"
    ),
    Workload(
        "unique",
        "`--unique` on dictionary words",
        {"t": tables.WORDS},
        "bykey sort {t} --unique -o {out}",
        sql="SELECT DISTINCT word FROM t ORDER BY word",
        polars=lambda t: t.unique().sort("word"),
        goals=(FAST,),
    ),
    Workload(
        "limit",
        "`--limit 10` of `records`",
        {"t": tables.RECORDS},
        "bykey sort {t} -k 1 --limit 10 -o {out}",
        sql="SELECT * FROM t ORDER BY k LIMIT 10",
        polars=lambda t: t.sort("k").head(10),
        goals=(FAST,),
    ),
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
    ),
    replace(
        sort(
            "start-up",
            "a small sort, with bykey's start-up and without the peers'",
            replace(RANDOM_KEYS, rows=1000),
        ),
        gnu="{sort} {t} > {out}",
        goals=(Under(0.010),),
        most_rows=1000,
    ),
]

JOINS = [
    replace(
        INNER_JOIN,
        name="tiny-join",
        about="a huge side joined with one 20,000 times smaller",
        inputs={"devices": tables.DEVICES, "active": tables.FEW_ACTIVE},
        gnu=None,
        goals=(FAST,),
    ),
    Workload(
        "keep-order",
        "`inner-join` in input order, against unordered hash joins",
        SEMI_JOIN.inputs,
        "bykey join {devices} {active} -k 1 --keep-order -o {out}",
        sql="SELECT d.imei, d.wm FROM devices d JOIN active a ON d.imei = a.imei",
        polars=lambda devices, active: devices.join(active, on="imei"),
        check=SameRows(),
        goals=(FAST,),
    ),
    Workload(
        "many-to-many",
        "an inner join with four rows a key on each side",
        {
            side: keyed(f"many-{side}", lambda b: tables.imeis(b.below(b.total // 4), b.seed), rows=2 * M)
            for side in "ab"
        },
        "bykey join {a} {b} -k 1 -o {out}",
        sql="SELECT a.k, a.v, b.v AS w FROM a JOIN b ON a.k = b.k ORDER BY a.k",
        polars=lambda a, b: a.join(b, on="k").sort("k"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
    ),
]

REAL_DATA = [
    Workload(
        "words",
        "lines drawn from a dictionary",
        {"t": tables.WORDS},
        "bykey sort {t} -o {out}",
        sql="SELECT word FROM t ORDER BY word",
        polars=lambda t: t.sort("word"),
        goals=(FAST,),
    ),
    Workload(
        "tpch-sort",
        "TPC-H `lineitem` as CSV, by ship date and order",
        {"lineitem": tables.LINEITEM},
        "bykey sort {lineitem} -k l_shipdate,l_orderkey:num -o {out}",
        sql="SELECT * FROM lineitem ORDER BY l_shipdate, l_orderkey",
        polars=lambda lineitem: lineitem.sort("l_shipdate", "l_orderkey"),
        check=SameRows(keys=(11, 1)),
        goals=(FAST,),
    ),
    Workload(
        "tpch-join",
        "`lineitem` joined with `orders`",
        {"lineitem": tables.LINEITEM, "orders": tables.ORDERS},
        "bykey join {lineitem} {orders} -k l_orderkey:num --right-key o_orderkey:num -o {out}",
        sql=f"SELECT {', '.join([*tables.LINEITEM.columns, *list(tables.ORDERS.columns)[1:]])}"
        " FROM lineitem JOIN orders ON l_orderkey = o_orderkey ORDER BY l_orderkey",
        polars=lambda lineitem, orders: lineitem.join(
            orders, left_on="l_orderkey", right_on="o_orderkey"
        ).sort("l_orderkey"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
    ),
    Workload(
        "tpch-group",
        "an exact sum and a count of `lineitem` by two flags",
        {"lineitem": tables.LINEITEM},
        "bykey group {lineitem} -k l_returnflag,l_linestatus --agg sum:l_extendedprice,count -o {out}",
        sql="SELECT l_returnflag, l_linestatus, sum(l_extendedprice), count(*) FROM lineitem"
        " GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus",
        polars=lambda lineitem: (
            lineitem.group_by("l_returnflag", "l_linestatus")
            .agg(pl.sum("l_extendedprice"), pl.len())
            .sort("l_returnflag", "l_linestatus")
        ),
        check=SameRows(keys=(1, 2)),
        goals=(FAST,),
    ),
]

SUITE = [*KEY_ORDERS, *KEY_TYPES, *OPTIONS, *JOINS, *REAL_DATA]
