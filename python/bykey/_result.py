"""A job's rows, as an Arrow stream."""

import weakref
from collections.abc import Iterator
from typing import Any

from ._job import Error, Job


class Result:
    """The rows of a running job, which can be read once.

    Pass it to anything that takes an Arrow stream: ``polars.DataFrame(result)``, ``pyarrow.table(result)``,
    ``pandas.DataFrame.from_arrow(result)``, a DuckDB query, or another bykey function. Iterating over it
    gives ``pyarrow.RecordBatch`` objects, so a result need not fit in memory.

    If the job fails midway, reading raises. The job stops when the result is closed or dropped.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._stop = weakref.finalize(self, job.stop)
        self._is_taken = False
        with job.stopping_on_error():
            import pyarrow

            self._stream = self._read(lambda: pyarrow.ipc.open_stream(job.stdout))

    @property
    def schema(self) -> Any:
        """The columns, as a ``pyarrow.Schema``."""
        return self._stream.schema

    def __iter__(self) -> Iterator[Any]:
        """Yields the rows as ``pyarrow.RecordBatch`` objects."""
        if self._is_taken or not self._stop.alive:
            raise Error("this result has been read or closed; keep its frame, or run the job again")
        self._is_taken = True
        try:
            while (batch := self._read(lambda: next(self._stream, None))) is not None:
                yield batch
            self._job.finish()
        finally:
            self.close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Exports the rows. DuckDB asks for one stream only to see its schema, which reads nothing."""
        import pyarrow

        batches = pyarrow.RecordBatchReader.from_batches(self.schema, iter(self))
        return batches.__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stops the job, if it still runs."""
        self._stop()

    def __enter__(self) -> "Result":
        """Returns the result, which is closed at the end of the block."""
        return self

    def __exit__(self, *_: object) -> None:
        """Closes the result."""
        self.close()

    def _read(self, step: Any) -> Any:
        """Takes a `step` in the stream. If that is cut, the job's own error says why."""
        import pyarrow

        if not self._stop.alive:
            raise Error("this result was closed before its last row was read")
        try:
            return step()
        except (pyarrow.ArrowInvalid, OSError) as cut:
            self._job.finish()
            raise Error(f"cannot read the job's rows: {cut}") from cut
