"""The side of a process that times its own work. `process.run_self_timed` reads what it prints."""

import json
import math
import os
import resource
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .pace import Pace
from .process import resident

Step = Callable[[], object]

KEEP_PAGES = "dirty_decay_ms:-1,muzzy_decay_ms:-1"
HUGE_PAGES = "thp:always,metadata_thp:always"
#: Each peer's allocator keeps the memory that it frees, and asks for huge pages as bykey does.
#: DuckDB's jemalloc is built without them.
ALLOCATORS = {
    "polars": {"_RJEM_MALLOC_CONF": f"{KEEP_PAGES},{HUGE_PAGES}"},
    "duckdb": {"DUCKDB_JE_MALLOC_CONF": KEEP_PAGES},
    "clickhouse": {"JE_MALLOC_CONF": f"{KEEP_PAGES},{HUGE_PAGES}"},
    "datafusion": {"MIMALLOC_PURGE_DELAY": "-1", "MIMALLOC_ALLOW_LARGE_OS_PAGES": "1"},
}


def set_up(peer: str, threads: int, limits_memory: bool = False) -> None:
    """Call this before the peer is imported."""
    os.environ["POLARS_MAX_THREADS"] = os.environ["TOKIO_WORKER_THREADS"] = str(threads)
    # numpy, which several peers import, would start threads that spin beside the query.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if not limits_memory:
        os.environ.update(ALLOCATORS.get(peer, {}))
    # If the machine runs out of memory, this is the process to end.
    Path("/proc/self/oom_score_adj").write_text("1000")


def measure(step: Step, pace: Pace, threads: int, clear: Step, idle: int = 0) -> NoReturn:
    """Prints a line as it starts and one for each run, and exits. `clear` comes between two runs."""
    print("started", flush=True)
    times: list[float] = []
    if math.isfinite(limit := pace.user_limit(threads)):
        # Its signal ends the process.
        signal.setitimer(signal.ITIMER_VIRTUAL, limit)
    while True:
        before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        after = resource.getrusage(resource.RUSAGE_SELF)
        user = after.ru_utime - before.ru_utime
        cpu = user + after.ru_stime - before.ru_stime
        peak = resident("self", "VmHWM") - idle
        print(json.dumps({"seconds": times[-1], "cpu": cpu, "peak": peak}), flush=True)
        if not pace.repeats(times, user / cpu if cpu else 1):
            # Shutting an engine down is slow and no part of the job.
            os._exit(0)
        clear()
