"""Feeds a data frame to the command, as an Arrow stream in a pipe."""

import os
import threading
from collections.abc import Iterator
from typing import Any, Protocol

# The command holds a whole batch at a time, and a frame is often one batch.
BATCH_BYTES = 1 << 20


class Frame(Protocol):
    """Anything that exports Arrow's C stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class FramePipe:
    """A pipe that a child reads by `path`, and the thread that fills it."""

    def __init__(self, name: str, frame: Frame) -> None:
        # Jobs on files alone do not pay for this import.
        import pyarrow

        self.name = name
        self.failure: Exception | None = None
        self._batches = pyarrow.RecordBatchReader.from_stream(frame)
        reading, writing = os.pipe()
        self.reading, self._writing = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
        self.path = f"/dev/fd/{reading}"

    def start(self) -> None:
        """Starts to fill the pipe, once the child has its other end."""
        self.reading.close()
        threading.Thread(target=self._fill, name="bykey input", daemon=True).start()

    def _fill(self) -> None:
        import pyarrow

        schema = pyarrow.schema(_without_views(field) for field in self._batches.schema)
        try:
            with self._writing:
                # Only `close` ends the stream. Without that end the command fails, as on any cut file.
                stream = pyarrow.ipc.new_stream(self._writing, schema)
                for batch in self._pieces(schema):
                    stream.write_batch(batch)
                if self.failure is None:
                    stream.close()
        except BrokenPipeError:
            # The job has failed, or needs no more rows.
            pass

    def _pieces(self, schema: Any) -> Iterator[Any]:
        try:
            for batch in self._batches:
                rows = max(1, batch.num_rows * BATCH_BYTES // max(1, batch.nbytes))
                for start in range(0, batch.num_rows, rows):
                    piece = batch.slice(start, rows)
                    yield piece if piece.schema == schema else piece.cast(schema)
        except Exception as failure:
            self.failure = failure


def _without_views(field: Any) -> Any:
    """`field` with plain strings for views, since each slice of those would be sent with all their bytes."""
    import pyarrow

    own, types = field.type, pyarrow.types
    if types.is_string_view(own):
        return field.with_type(pyarrow.large_string())
    if types.is_binary_view(own):
        return field.with_type(pyarrow.large_binary())
    if types.is_struct(own):
        return field.with_type(pyarrow.struct(_without_views(inner) for inner in own))
    if types.is_map(own):
        return field.with_type(pyarrow.map_(_without_views(own.key_field), _without_views(own.item_field)))
    if types.is_list(own) or types.is_large_list(own) or types.is_fixed_size_list(own):
        return field.with_type(pyarrow.large_list(_without_views(own.value_field)))
    return field
