"""Live jobs against peers that recompute from loaded tables, and `diff`."""

from dataclasses import replace

import polars as pl

from .. import tables
from ..check import SameRows
from ..goals import FAST, FIRST_EPOCH, Faster, SmallState, Within
from ..workload import Workload
from .core import SEMI_JOIN
from .group import COUNT_MAX


def followed(batch: Workload, name: str, about: str) -> list[Workload]:
    """A job on 20M rows that grow by 20,000 an epoch, and the batch job on all of those rows."""
    scale = 20 * tables.M / sum(table.rows for table in batch.inputs.values())
    inputs = {
        name: replace(table, rows=round(table.rows * scale), form="epochs")
        for name, table in batch.inputs.items()
    }
    on_epochs = replace(batch, inputs=inputs, gnu=None, check=SameRows())
    return [
        replace(
            on_epochs,
            name=name,
            about=about,
            bykey=f"{batch.bykey} --follow",
            mode="live",
            goals=(
                Faster(20, "Live: the ratio of a command's epoch"),
                Within(2, f"{name}-batch", FIRST_EPOCH, figure="first epoch"),
                SmallState(),
            ),
        ),
        replace(
            on_epochs,
            name=f"{name}-batch",
            about=f"the batch job of `{name}`",
            against=(),
            answer_of=name,
            goals=(),
        ),
    ]


def diff(old: pl.LazyFrame, new: pl.LazyFrame) -> pl.LazyFrame:
    """Anti joins are Polars' nearest to EXCEPT ALL, and right here because no row repeats."""
    sides = (("-1", old, new), ("+1", new, old))
    return pl.concat(
        left.join(right, on=["imei", "wm"], how="anti").select(pl.lit(sign), pl.all())
        for sign, left, right in sides
    )


SUITE = [
    *followed(SEMI_JOIN, "live-join", "an epoch that adds a thousandth to both sides of `semi-join`"),
    *followed(COUNT_MAX, "live-group", "an epoch that adds a thousandth to `count-max`"),
    Workload(
        "diff",
        "`diff` of two snapshots that differ in 4% of their rows, against `EXCEPT ALL` both ways",
        {"earlier": tables.snapshot(0), "later": tables.snapshot(1)},
        "bykey diff {earlier} {later} -o {out}",
        sql="SELECT '-1' AS s, * FROM (SELECT * FROM earlier EXCEPT ALL SELECT * FROM later) AS gone"
        " UNION ALL SELECT '+1' AS s, * FROM (SELECT * FROM later EXCEPT ALL SELECT * FROM earlier) AS come",
        polars=diff,
        check=SameRows(),
        goals=(FAST,),
    ).sized(5_000_000),
]
