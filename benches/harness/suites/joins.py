"""Outer and anti joins, lopsided ones, and `--keep-order`."""

from dataclasses import replace

from .. import tables
from ..check import SameRows
from ..goals import FAST, Faster
from ..tables import M, keyed
from ..workload import Workload
from .core import INNER_JOIN, SEMI_JOIN

SHOP = {"customers": tables.CUSTOMERS, "purchases": tables.PURCHASES}

KINDS = [
    Workload(
        "left-join",
        "an ordered left join of customers with their purchases",
        SHOP,
        "bykey join {customers} {purchases} -k 1 --how left -o {out}",
        sql="SELECT id, name, note, balance, item FROM customers LEFT JOIN purchases USING (id) ORDER BY id",
        polars=lambda customers, purchases: customers.join(purchases, on="id", how="left").sort("id"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
    ).sized(2_500_000),
    Workload(
        "full-join",
        "the same, with the purchases that have no customer",
        SHOP,
        "bykey join {customers} {purchases} -k 1 --how full -o {out}",
        sql="SELECT coalesce(c.id, p.id) AS k, name, note, balance, item"
        " FROM customers c FULL JOIN purchases p ON c.id = p.id ORDER BY k",
        # ClickHouse fills with empty text, which `coalesce` would take.
        dialects={
            "clickhouse": "SELECT id, name, note, balance, item"
            " FROM customers FULL JOIN purchases USING (id) ORDER BY id"
        },
        polars=lambda customers, purchases: customers.join(
            purchases, on="id", how="full", coalesce=True
        ).sort("id"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
    ).sized(2_500_000),
    Workload(
        "anti-join",
        "only the customers who bought nothing",
        SHOP,
        "bykey join {customers} {purchases} -k 1 --how anti -o {out}",
        sql="SELECT id, name, note, balance FROM customers LEFT ANTI JOIN purchases USING (id) ORDER BY id",
        dialects={"duckdb": "SELECT * FROM customers ANTI JOIN purchases USING (id) ORDER BY id"},
        polars=lambda customers, purchases: customers.join(purchases, on="id", how="anti").sort("id"),
        check=SameRows(keys=(1,)),
        goals=(FAST,),
    ),
]

SHAPES = [
    replace(
        INNER_JOIN,
        name="tiny-join",
        about="a huge side joined with one 20,000 times smaller",
        inputs={"devices": tables.DEVICES, "active": tables.FEW_ACTIVE},
        gnu=None,
        goals=(FAST,),
    ).sized(40_000_000),
    Workload(
        "keep-order",
        "an inner join that keeps the input's order, against unordered hash joins",
        SEMI_JOIN.inputs,
        "bykey join {devices} {active} -k 1 --keep-order -o {out}",
        sql="SELECT d.imei, d.wm FROM devices d JOIN active a ON d.imei = a.imei",
        polars=lambda devices, active: devices.join(active, on="imei"),
        check=SameRows(),
        goals=(Faster(4),),
    ),
    Workload(
        "add-names",
        "`--keep-order` gives every event its user's name, against unordered hash joins",
        {"events": tables.EVENTS, "users": tables.USERS},
        "bykey join {events} {users} -k 1:num --how left --keep-order -o {out}",
        sql="SELECT e.uid, ts, action, amount, name FROM events e LEFT JOIN users u ON e.uid = u.uid",
        polars=lambda events, users: events.join(users, on="uid", how="left"),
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
        # Its output then has 30M rows.
        most_rows=7_500_000,
    ).sized(1_000_000),
]

RATED = "SELECT e.uid, ts, amount, rate FROM events e"
MATCHED = f"{RATED} ASOF JOIN rates r MATCH_CONDITION (ts >= since) ON e.uid = r.uid"
AS_OF_LEFT = f"{RATED} ASOF LEFT JOIN rates r ON e.uid = r.uid AND ts >= since"

AS_OF_JOIN = Workload(
    "as-of-join",
    "an as-of join gives each event the rate that its user had then",
    {"events": replace(tables.EVENTS, form="csv"), "rates": tables.RATES},
    f"bykey sql '{MATCHED}' --table events={{events}} --table rates={{rates}} -o {{out}}",
    sql=AS_OF_LEFT,
    # DataFusion has no as-of join.
    against=("polars", "duckdb", "clickhouse"),
    dialects={"clickhouse": f"{AS_OF_LEFT} SETTINGS join_use_nulls = 1"},
    polars=lambda events, rates: (
        events.sort("ts")
        .join_asof(rates.sort("since"), left_on="ts", right_on="since", by="uid", check_sortedness=False)
        .select("uid", "ts", "amount", "rate")
    ),
    check=SameRows(),
    goals=(FAST,),
).sized(5 * M)

SUITE = [*KINDS, *SHAPES, AS_OF_JOIN]
