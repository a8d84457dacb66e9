"""Data that this project did not make up: a dictionary and TPC-H."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..check import SameRows
from ..goals import FAST
from ..workload import Workload

#: A peer that holds all of `lineitem` takes up to 900 bytes a row, and more in a join.
MOST_HELD = 12 * tables.M
#: The same file, with the types that the peers need for sums.
NUMERIC_LINEITEM = replace(
    tables.LINEITEM, columns={**tables.LINEITEM.columns, "l_quantity": "int32", "l_discount": "decimal"}
)

SUITE = [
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
        most_rows=MOST_HELD,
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
        most_rows=MOST_HELD,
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
    ).sized(12_000_000),
    Workload(
        "tpch-q1",
        "two sums, three means and a count by those flags: query 1 without its filter and products",
        {"lineitem": NUMERIC_LINEITEM},
        "bykey group {lineitem} -k l_returnflag,l_linestatus -o {out} --agg sum:l_quantity,"
        "sum:l_extendedprice,mean:l_quantity,mean:l_extendedprice,mean:l_discount,count",
        sql="SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), avg(l_quantity),"
        " avg(l_extendedprice), avg(l_discount), count(*) FROM lineitem"
        " GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus",
        polars=lambda lineitem: (
            lineitem.group_by("l_returnflag", "l_linestatus")
            .agg(
                pl.sum("l_quantity", "l_extendedprice"),
                pl.mean("l_quantity", "l_extendedprice", "l_discount").name.prefix("mean_"),
                pl.len(),
            )
            .sort("l_returnflag", "l_linestatus")
        ),
        check=SameRows(keys=(1, 2), means=(5, 6, 7), places=2),
        goals=(FAST,),
    ).sized(12_000_000),
]
