"""Every workload, by suite."""

from . import cluster, core, formats, group, joins, live, memory, options, programs, real, shapes

SUITES = {
    "core": core.SUITE,
    "memory": memory.SUITE,
    "group": group.SUITE,
    "joins": joins.SUITE,
    "programs": programs.SUITE,
    "cluster": cluster.SUITE,
    "formats": formats.SUITE,
    "live": live.SUITE,
    "shapes": shapes.SUITE,
    "options": options.SUITE,
    "real": real.SUITE,
}
WORKLOADS = {workload.name: workload for suite in SUITES.values() for workload in suite}
