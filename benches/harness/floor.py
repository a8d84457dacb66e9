"""The least that a job costs: reading its input and writing as many bytes as its output has."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHUNK = 256 * 1024


def read(inputs: list[Path], threads: int) -> None:
    """Reads the files, which brings them into the page cache."""

    def read_share(thread: int) -> None:
        buffer = bytearray(CHUNK)
        for path in inputs:
            size = path.stat().st_size
            with path.open("rb", buffering=0) as file:
                for offset in range(size * thread // threads, size * (thread + 1) // threads, CHUNK):
                    os.preadv(file.fileno(), [buffer], offset)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_share, range(threads)))


def floor(inputs: list[Path], output_bytes: int, output: Path, threads: int) -> float:
    chunk = memoryview(b"x" * CHUNK)
    start = time.perf_counter()
    read(inputs, threads)
    # One thread writes, as buffered writes to one file take turns in the kernel.
    with output.open("wb") as file:
        for offset in range(0, output_bytes, CHUNK):
            file.write(chunk[: output_bytes - offset])
    return time.perf_counter() - start
