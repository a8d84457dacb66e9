"""Has the memory that a run will take lie ready, as it does on a machine that is not virtual.

A virtual machine gives idle pages back to its host, and getting one again takes fifty times as long
as clearing it. Without this, a run's time would depend on how long the pause before it was.
"""

import ctypes
import mmap
import os
from concurrent.futures import ThreadPoolExecutor

#: The hungriest tools hold about three times their input, and write as much as it again.
TIMES_INPUT = 4
LEAST_BYTES = 128 << 20


def warm(input_bytes: int, threads: int) -> None:
    """Writes to enough memory for a job on `input_bytes`, and frees it."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    size = min(LEAST_BYTES + TIMES_INPUT * input_bytes, memory // 3)

    def fill(block: mmap.mmap) -> None:
        block.madvise(mmap.MADV_HUGEPAGE)
        # Unlike Python's own writes, this lets other threads run.
        ctypes.memset(ctypes.addressof(ctypes.c_char.from_buffer(block)), 0, len(block))

    blocks = [mmap.mmap(-1, size // threads, flags=mmap.MAP_PRIVATE) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, blocks))
    for block in blocks:
        block.close()
