"""Other orders and types of keys, and other shapes of rows."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..check import SameRows, SortedInput
from ..data import Table
from ..goals import FAST, Goal, Within
from ..tables import M, digits, keyed, letters, one_of, rising
from ..workload import Workload

LIKE_RANDOM = Within(1.6, "random", "A sort's time a row on keys of another shape, over that on random keys")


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
    sort(
        "sorted",
        "keys in order",
        keyed("sorted", lambda b: rising(b, b.index)),
        Within(1, "random", "A sort's time a row on sorted keys, over that on random keys"),
    ).sized(15_000_000),
    sort(
        "reversed",
        "keys in reverse",
        keyed("reversed", lambda b: rising(b, b.total - 1 - b.index)),
        LIKE_RANDOM,
    ).sized(15_000_000),
    sort(
        "nearly-sorted", "1% of keys out of place", keyed("nearly-sorted", tables.nearly_sorted), LIKE_RANDOM
    ).sized(10_000_000),
    sort(
        "three-values",
        "three distinct keys",
        keyed("three-values", lambda b: one_of(b, ["1" * 16, "5" * 16, "9" * 16])),
        LIKE_RANDOM,
    ).sized(12_000_000),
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
    sort("decimals", "signed decimal keys", keyed("decimals", tables.decimals, "decimal"), key="1:num").sized(
        8_000_000
    ),
    sort(
        "times",
        "ISO 8601 keys",
        keyed("times", lambda b: tables.instants(b.below(10**8)), "time"),
        key="1:time",
    ).sized(10_000_000),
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
    replace(sort("long-rows", "10 KB rows", tables.LONG).sized(100_000), most_rows=200_000),
]

SUITE = [*KEY_ORDERS, *KEY_TYPES]
