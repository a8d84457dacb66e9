"""Every workload, by suite."""

from . import cluster, core, formats, group, live, memory, shapes

SUITES = {
    "core": core.SUITE,
    "memory": memory.SUITE,
    "group": group.SUITE,
    "cluster": cluster.SUITE,
    "formats": formats.SUITE,
    "live": live.SUITE,
    "shapes": shapes.SUITE,
}
WORKLOADS = {workload.name: workload for suite in SUITES.values() for workload in suite}
