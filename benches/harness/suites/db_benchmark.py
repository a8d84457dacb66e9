"""The ten group-by questions and the five joins of db-benchmark, from CSV to CSV and in any order."""

import shlex
from collections.abc import Callable, Mapping
from typing import Literal

import polars as pl

from .. import db_tables
from ..check import SameRows
from ..goals import Faster
from ..workload import Workload
from .sql import table_flags


def question(
    number: int,
    about: str,
    sql: str,
    polars: Callable[[pl.LazyFrame], pl.LazyFrame],
    floats: tuple[int, ...] = (),
    places: int = 6,
    dialects: Mapping[str, str] | None = None,
) -> Workload:
    """`floats` are the output's columns that are not whole numbers."""
    return Workload(
        f"db-group-{number}",
        f"db-benchmark: {about}",
        {"x": db_tables.GROUPED},
        f"bykey sql {shlex.quote(sql)} {table_flags(['x'])} -o {{out}}",
        sql=sql,
        dialects=dialects or {},
        polars=polars,
        check=SameRows(means=floats, places=places),
        goals=(Faster(2),),
    )


ALL_IDS = [f"id{number}" for number in range(1, 7)]

GROUP_BY = [
    question(
        1,
        "a sum for each of 100 text keys",
        "SELECT id1, sum(v1) AS s1 FROM x GROUP BY id1",
        lambda x: x.group_by("id1").agg(pl.sum("v1")),
    ),
    question(
        2,
        "a sum for each of 10,000 pairs of text keys",
        "SELECT id1, id2, sum(v1) AS s1 FROM x GROUP BY id1, id2",
        lambda x: x.group_by("id1", "id2").agg(pl.sum("v1")),
    ),
    question(
        3,
        "a sum and a mean for each of 100,000 text keys",
        "SELECT id3, sum(v1) AS s1, avg(v3) AS m3 FROM x GROUP BY id3",
        lambda x: x.group_by("id3").agg(pl.sum("v1"), pl.mean("v3")),
        floats=(3,),
    ),
    question(
        4,
        "three means for each of 100 integer keys",
        "SELECT id4, avg(v1) AS m1, avg(v2) AS m2, avg(v3) AS m3 FROM x GROUP BY id4",
        lambda x: x.group_by("id4").agg(pl.mean("v1", "v2", "v3")),
        floats=(2, 3, 4),
    ),
    question(
        5,
        "three sums for each of 100,000 integer keys",
        "SELECT id6, sum(v1) AS s1, sum(v2) AS s2, sum(v3) AS s3 FROM x GROUP BY id6",
        lambda x: x.group_by("id6").agg(pl.sum("v1", "v2", "v3")),
        floats=(4,),
    ),
    question(
        6,
        "a median and a standard deviation for each of 10,000 pairs of integer keys",
        "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS sd FROM x GROUP BY id4, id5",
        lambda x: x.group_by("id4", "id5").agg(middle=pl.median("v3"), sd=pl.std("v3")),
        floats=(3, 4),
        places=4,
        # Its `median` is an estimate.
        dialects={
            "clickhouse": "SELECT id4, id5, quantileExactInclusive(0.5)(v3), stddevSamp(v3)"
            " FROM x GROUP BY id4, id5"
        },
    ),
    question(
        7,
        "a maximum less a minimum for each of 100,000 text keys",
        "SELECT id3, max(v1) - min(v2) AS spread FROM x GROUP BY id3",
        lambda x: x.group_by("id3").agg(pl.max("v1") - pl.min("v2")),
    ),
    question(
        8,
        "the largest two values for each of 100,000 integer keys",
        "SELECT id6, v3 FROM (SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) AS place"
        " FROM x WHERE v3 IS NOT NULL) AS ranked WHERE place <= 2",
        lambda x: x.group_by("id6").agg(pl.col("v3").top_k(2)).explode("v3"),
        floats=(2,),
        dialects={
            "duckdb": "SELECT id6, unnest(max(v3, 2)) FROM x GROUP BY id6",
            "clickhouse": "SELECT id6, -arrayJoin(groupArraySorted(2)(-v3)) FROM x GROUP BY id6",
        },
    ),
    question(
        9,
        "a squared correlation for each of 10,000 pairs of keys",
        "SELECT id2, id4, power(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4",
        lambda x: x.group_by("id2", "id4").agg(pl.corr("v1", "v2") ** 2),
        floats=(3,),
    ),
    question(
        10,
        "a sum and a count by six keys, which are nearly unique",
        f"SELECT {', '.join(ALL_IDS)}, sum(v3) AS s3, count(*) AS n FROM x GROUP BY {', '.join(ALL_IDS)}",
        lambda x: x.group_by(ALL_IDS).agg(pl.sum("v3"), pl.len()),
        floats=(7,),
    ),
]


def join(number: int, about: str, right: str, key: str, how: Literal["inner", "left"] = "inner") -> Workload:
    """The output has every column of both tables, and the key once."""
    inputs = {"x": db_tables.LEFT, right: db_tables.RIGHT[right]}
    added = [f"{right}.{column} AS {right}_{column}" for column in inputs[right].columns if column != key]
    sql = f"SELECT x.*, {', '.join(added)} FROM x {how.upper()} JOIN {right} USING ({key})"
    return Workload(
        f"db-join-{number}",
        f"db-benchmark: {about}",
        inputs,
        f"bykey sql {shlex.quote(sql)} {table_flags(list(inputs))} -o {{out}}",
        sql=sql,
        # It would fill a missing row's numbers with zeros.
        dialects={"clickhouse": f"{sql} SETTINGS join_use_nulls = 1"} if how == "left" else {},
        polars=lambda x, other: x.join(other, on=key, how=how),
        check=SameRows(),
        goals=(Faster(3),),
    )


JOINS = [
    join(1, "an inner join with 10 rows, on an integer", "small", "id1"),
    join(2, "an inner join with 10,000 rows, on an integer", "medium", "id2"),
    join(3, "a left join with 10,000 rows, on an integer", "medium", "id2", "left"),
    join(4, "an inner join with 10,000 rows, on text", "medium", "id5"),
    join(5, "an inner join with as many rows, on an integer", "big", "id3"),
]
