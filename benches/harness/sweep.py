"""Runs the workloads that have peers at one size after another, each size on data of its own."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

from .goals import FAST, KeepsLimit
from .runner import Runner
from .source import remove, size
from .workload import Workload

SIZES = (1000, 1_000_000, 30_000_000)
#: The most that a workload's inputs may take.
MOST_BYTES = 3.05e9
SAMPLE_ROWS = 1000


def takes_part(workload: Workload) -> bool:
    return bool(workload.peers) and "hadoop" not in workload.peers and not workload.tpch_query


def run(base: Runner, rows: int, seed: int) -> tuple[Runner, bool]:
    """Runs `base`'s workloads at one size. Returns the runner with their results, and whether all is well."""
    base.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sweep-", dir=base.work) as data:
        store = replace(base.store, root=Path(data), seed=seed)
        runner = replace(base, store=store, rows=rows, done={})
        # A workload that is capped at a smaller size's rows would only repeat that size.
        smaller = max((other for other in SIZES if other < rows), default=0)
        fitted = (fit(runner, workload, rows) for workload in base.chosen)
        runner.chosen = [each for each in fitted if (each.fixed_rows or each.most_rows or rows) > smaller]

        last_use = {
            store.path(table, runner.scale_of(workload)): workload.name
            for workload in runner.chosen
            for table in (*workload.inputs.values(), *workload.peer_inputs.values())
        }
        well = True
        for workload in runner.chosen:
            well &= runner.run(workload)
            for path in (path for path, name in last_use.items() if name == workload.name):
                remove(path)
    return runner, well


def fit(runner: Runner, workload: Workload, rows: int) -> Workload:
    """Caps a workload's rows, and keeps only the goals that need no other workload and hold at any size."""
    most = min(workload.most_rows or rows, rows)
    if most > SAMPLE_ROWS:
        sample = runner.sources(workload.peer_inputs, SAMPLE_ROWS / workload.full_rows)
        fitting = MOST_BYTES * SAMPLE_ROWS / sum(size(source.files) for source in sample.values())
        # Two digits are enough, and let workloads on one table share it.
        step = 10 ** (int(math.log10(fitting)) - 1)
        most = min(most, int(fitting // step * step))
    goals = (FAST, KeepsLimit()) if workload.memory else (FAST,)
    return replace(workload, most_rows=most, answer_of=None, goals=goals)
