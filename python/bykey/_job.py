"""One run of the command, as a child process."""

import functools
import importlib.metadata
import io
import os
import re
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from ._frames import FrameFeed

WAKE_MILLISECONDS = 200


class Error(Exception):
    """A job has failed. The message is the command's own."""


@functools.cache
def executable() -> str:
    """The command that was installed with this module, whatever is on the PATH."""
    for file in importlib.metadata.files("bykey") or []:
        if file.name == "bykey":
            return os.path.realpath(str(file.locate()))
    raise Error("the bykey command is missing from this installation; install the package again")


class _InterruptiblePipe(io.RawIOBase):
    """Waits in `poll`, which a signal always ends. Once Polars is imported, a `read` resumes after Ctrl-C."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._waiting = select.poll()
        self._waiting.register(pipe, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # A signal that reaches another thread is handled only when this one wakes.
        while not self._waiting.poll(WAKE_MILLISECONDS):
            pass
        return os.readv(self._pipe.fileno(), [buffer])

    def close(self) -> None:
        self._pipe.close()
        super().close()


class Job:
    """A running command, and the frames that are being fed to it."""

    def __init__(self, arguments: Sequence[str], frames: Sequence[FrameFeed]) -> None:
        self._frames = frames
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [executable(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            pass_fds=[frame.reading.fileno() for frame in frames],
        )
        assert self._process.stdout is not None
        self.stdout: IO[bytes] = io.BufferedReader(_InterruptiblePipe(self._process.stdout))
        for frame in frames:
            frame.start()

    def stop(self) -> None:
        """Ends the job if it still runs, and waits until it has discarded its output."""
        self._process.terminate()
        self._process.wait()
        self.stdout.close()
        self._messages.close()

    def finish(self) -> None:
        """Waits for the job's end, and raises if it has failed. Its notes go to standard error."""
        self.stdout.close()
        status = self._process.wait()
        self._messages.seek(0)
        messages = self._messages.read().decode(errors="replace")
        names = {frame.path: f"the frame for {frame.name}" for frame in self._frames}
        messages = re.sub(r"/dev/fd/\d+", lambda path: names.get(path[0], path[0]), messages)
        if status == 0:
            sys.stderr.write(messages)
            return
        for frame in self._frames:
            if frame.failure is not None:
                raise Error(f"cannot read the frame for {frame.name}: {frame.failure}") from frame.failure
        raise Error(messages.strip().removeprefix("error: ") or f"bykey was ended by signal {-status}")

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Stops the job if the block is left by any exception, such as that of Ctrl-C."""
        try:
            yield
        except BaseException:
            self.stop()
            raise
