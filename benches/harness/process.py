"""Times a child process, takes its peak memory, and stops it at a limit."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Timer

from .pace import Pace
from .results import Run, best_of


def resident(process: int | str, field: str) -> int:
    """A process's `VmRSS` or `VmHWM` in bytes. Unlike `ru_maxrss`, neither is inherited from its parent."""
    match = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(match[1]) * 1024 if match else 0


class Child:
    """A process in a group of its own, so that stopping it stops all that it started."""

    def __init__(self, command: list[str], scratch: Path) -> None:
        self._errors = scratch / "stderr"
        self._stopped_at: float | None = None
        with self._errors.open("wb") as errors:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, process_group=0
            )

    @contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        """Stops the process if the body takes longer than `seconds` or is interrupted."""

        def expire() -> None:
            self._stopped_at = seconds
            self.kill()

        timer = Timer(seconds, expire)
        timer.start()
        try:
            yield
        except BaseException:
            self.kill()
            raise
        finally:
            timer.cancel()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def failure(self) -> Run:
        if self._stopped_at:
            return Run("stopped", self._stopped_at)
        lines = self._errors.read_text(errors="replace").strip().splitlines()
        cause = next(
            (line for line in reversed(lines) if re.match(r"\S*(error|exception)", line, re.I)), None
        )
        return Run(
            "failed", message=cause or " ".join(lines[-3:]) or f"exit status {self.process.returncode}"
        )


def run_shell(line: str, scratch: Path, limit: float) -> Run:
    """Times a shell line from outside. The peak is that of its largest process."""
    usage, clock = scratch / "usage", scratch / "clock"
    # The shell reads the clock, since starting the shell and GNU time takes 2 ms that are not the line's.
    timed = 'start=$EPOCHREALTIME; eval "$1" || exit; echo "$start $EPOCHREALTIME" > "$2"'
    # A child's `ru_maxrss` starts at its parent's size, so the parent is GNU time, which is tiny.
    meter = ["time", "--format=%M %U %S", f"--output={usage}"]
    child = Child([*meter, "bash", "-c", timed, "bash", line, str(clock)], scratch)
    with child.limit(limit):
        child.process.communicate()
    if child.process.returncode:
        return child.failure()
    peak, user, system = usage.read_text().split()
    start, end = map(float, clock.read_text().replace(",", ".").split())
    return Run("ok", end - start, int(peak) * 1024, float(user) + float(system))


def run_self_timed(module: str, job: Path, timeout: float, pace: Pace, peer: str) -> Run:
    """Runs a module that reports through `self_timed.measure`, on the job in this file."""
    child = Child([sys.executable, "-P", "-m", module, str(job)], job.parent)
    assert child.process.stdout
    with child.limit(timeout):
        child.process.stdout.readline()
    with child.limit(min(pace.limit(peer), timeout)):
        first = child.process.stdout.readline()
    with child.limit(timeout * pace.runs):
        reports = [first, *child.process.stdout]
        child.process.communicate()
    if child.process.returncode == -signal.SIGVTALRM:
        return Run("stopped", pace.to_beat)
    if child.process.returncode or not first:
        return child.failure()
    return best_of([Run("ok", **json.loads(report)) for report in reports])
