"""Feeds a data frame to the command, as an Arrow stream in a socket."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from typing import Any, Protocol

# The command holds a whole batch at a time, and a frame is often one batch.
BATCH_BYTES = 1 << 20

# Has the command say which columns it reads. src/format/columnar/ipc/stream.rs describes the exchange.
OFFER = {"bykey:takes_column_request": ""}


class Frame(Protocol):
    """Anything that exports Arrow's C stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class FrameFeed:
    """A socket that a child reads by `path`, and the thread that fills it."""

    def __init__(self, name: str, frame: Frame) -> None:
        # Jobs on files alone do not pay for this import.
        import pyarrow

        self.name = name
        self.failure: Exception | None = None
        # Two exports of a reader would each get some of its batches.
        self.reader = frame if isinstance(frame, pyarrow.RecordBatchReader) else None
        self._batches = pyarrow.RecordBatchReader.from_stream(frame)
        self._schema = pyarrow.schema(map(_without_views, self._batches.schema), OFFER)
        self._requested: list[int] | None = None
        self.reading, self._writing = socket.socketpair()
        for end in self.reading, self._writing:
            # The program may have set a default timeout.
            end.setblocking(True)
        self._writing.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BATCH_BYTES)
        self.path = f"/dev/fd/{self.reading.fileno()}"

    def start(self) -> None:
        """Starts to fill the socket, once the child has its other end."""
        self.reading.close()
        threading.Thread(target=self._fill, name="bykey input", daemon=True).start()

    def _fill(self) -> None:
        import pyarrow

        # The socket fails if the job has failed, or needs no more rows.
        with contextlib.suppress(OSError), self._writing, self._writing.makefile("wb") as sink:
            # pyarrow holds the schema back until the first batch. If that never came, the command would take
            # the socket for an empty file, and succeed.
            self._writing.sendall(self._schema.serialize())
            schema, stream = self._schema, pyarrow.ipc.new_stream(sink, self._schema)
            for piece in self._pieces():
                if schema is not self._schema:
                    schema, stream = self._schema, pyarrow.ipc.new_stream(sink, self._schema)
                stream.write_batch(piece)
            # Only `close` ends the stream. Without that end the command fails, as on any cut file.
            if self.failure is None:
                stream.close()
            sink.flush()
            # Closing a socket with an unread request would fail the command's last read.
            self._writing.shutdown(socket.SHUT_RDWR)
            while self._writing.recv(BATCH_BYTES):
                pass

    def _pieces(self) -> Iterator[Any]:
        try:
            for batch in self._batches:
                yield from self._pieces_of(batch)
        except Exception as failure:
            self.failure = failure

    def _pieces_of(self, batch: Any) -> Iterator[Any]:
        if self._requested is not None:
            batch = batch.select(self._requested)
        rows = max(1, batch.num_rows * BATCH_BYTES // max(1, batch.nbytes))
        for start in range(0, batch.num_rows, rows):
            if self._requested is None and self._take_request():
                yield from self._pieces_of(batch.slice(start))
                return
            piece = batch.slice(start, rows)
            yield piece if piece.schema == self._schema else piece.cast(self._schema)

    def _take_request(self) -> bool:
        """Narrows the schema to the columns that the job reads, if it has said which those are."""
        import pyarrow

        try:
            request = self._writing.recv(len(self._schema), socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except (BlockingIOError, ConnectionError):
            return False
        if not request or len(request) < len(self._schema):
            return False
        self._requested = [column for column, is_needed in enumerate(request) if is_needed]
        self._schema = pyarrow.schema(self._schema.field(column) for column in self._requested)
        return True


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
