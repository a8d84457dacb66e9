"""TPC-H's tables and queries. The queries come from the tpchgen crate when the benchmark runs."""

import re
import subprocess
from functools import cache
from pathlib import Path

from .data import TPCH_ROWS, Table
from .source import ColumnType

BENCHES = Path(__file__).resolve().parents[1]
NUMBERS = range(1, 23)

KINDS: dict[str, ColumnType] = {"": "text", "k": "int64", "i": "int32", "d": "decimal", "t": "date"}


def table(name: str, prefix: str, columns: str) -> Table:
    """A table at scale 1. A column's type is a letter of `KINDS` after a colon."""
    words = (column.partition(":") for column in columns.split())
    return Table(
        name, TPCH_ROWS[name], {f"{prefix}_{own}": KINDS[kind] for own, _, kind in words}, None, "csv"
    )


#: The largest first.
TABLES = [
    table(
        "lineitem",
        "l",
        "orderkey:k partkey:k suppkey:k linenumber:i quantity:d extendedprice:d discount:d tax:d returnflag"
        " linestatus shipdate:t commitdate:t receiptdate:t shipinstruct shipmode comment",
    ),
    table(
        "orders",
        "o",
        "orderkey:k custkey:k orderstatus totalprice:d orderdate:t orderpriority clerk shippriority:i"
        " comment",
    ),
    table("partsupp", "ps", "partkey:k suppkey:k availqty:i supplycost:d comment"),
    table("part", "p", "partkey:k name mfgr brand type size:i container retailprice:d comment"),
    table("customer", "c", "custkey:k name address nationkey:k phone acctbal:d mktsegment comment"),
    table("supplier", "s", "suppkey:k name address nationkey:k phone acctbal:d comment"),
    table("nation", "n", "nationkey:k name regionkey:k comment"),
    table("region", "r", "regionkey:k name comment"),
]

#: The values for each query's `:1`, `:2` and so on. They are those that TPC-H validates answers with.
PARAMETERS = {
    1: "90",
    2: "15,BRASS,EUROPE",
    3: "BUILDING,1995-03-15",
    4: "1993-07-01",
    5: "ASIA,1994-01-01",
    6: "1994-01-01,0.06,24",
    7: "FRANCE,GERMANY",
    8: "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    9: "green",
    10: "1993-10-01",
    11: "GERMANY,{fraction}",
    12: "MAIL,SHIP,1994-01-01",
    13: "special,requests",
    14: "1995-09-01",
    15: "1996-01-01",
    16: "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    17: "Brand#23,MED BOX",
    18: "300",
    19: "Brand#12,Brand#23,Brand#34,1,10,20",
    20: "forest,1994-01-01,CANADA",
    21: "SAUDI ARABIA",
    22: "13,31,23,29,30,18,17",
}


@cache
def templates() -> list[str]:
    manifest, target = BENCHES / "tpch-queries/Cargo.toml", BENCHES / ".work/tpch-queries"
    command = ["cargo", "run", "--quiet", "--manifest-path", str(manifest), "--target-dir", str(target)]
    return subprocess.check_output(command, text=True).split("\0")


def query(number: int, scale: float) -> str:
    """The query as one statement, for data of this scale."""
    values = PARAMETERS[number].format(fraction=f"{0.0001 / scale:.10f}").split(",")
    text = re.sub(r":(\d+)", lambda mark: values[int(mark[1]) - 1], templates()[number - 1])
    # No peer takes the precision of query 1's interval. The view of query 15 becomes a WITH clause.
    text = text.replace("day (3)", "day").replace(":s", "")
    text = re.sub(r"create view (.*?) as(.*?);(.*?);.*", r"with \1 as (\2) \3", text, flags=re.DOTALL)
    return " ".join(text.split()).removesuffix(";")


def order_by(text: str) -> list[str]:
    """The output columns that a query sorts by."""
    _, found, keys = text.rpartition("order by")
    return [key.split()[0] for key in keys.split(",")] if found else []
