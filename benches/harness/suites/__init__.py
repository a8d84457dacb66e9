"""Every workload, by suite."""

from . import (
    cluster,
    core,
    db_benchmark,
    formats,
    group,
    joins,
    library,
    live,
    memory,
    options,
    programs,
    real,
    shapes,
    sql,
    typed,
)

SUITES = {
    "core": core.SUITE,
    "memory": memory.SUITE,
    "group": group.SUITE,
    "joins": joins.SUITE,
    "db-groupby": db_benchmark.GROUP_BY,
    "db-join": db_benchmark.JOINS,
    "programs": programs.SUITE,
    "library": library.SUITE,
    "cluster": cluster.SUITE,
    "formats": formats.SUITE,
    "typed": typed.SUITE,
    "live": live.SUITE,
    "shapes": shapes.SUITE,
    "options": options.SUITE,
    "real": real.SUITE,
    "sql": sql.SUITE,
    "tpch": sql.TPCH,
    "tpch-parquet": typed.TPCH,
    "tpch-64m": sql.TPCH_64M,
    "tpch-sf10": sql.TPCH_SF10,
}
#: The suites that run only when they are named.
ON_REQUEST = ("tpch-sf10",)
WORKLOADS = {workload.name: workload for suite in SUITES.values() for workload in suite}
