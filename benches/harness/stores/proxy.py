"""An HTTP proxy on loopback that holds each request back, as a distant store would."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import F_SETPIPE_SZ, fcntl
from threading import Thread
from urllib.parse import urlsplit

PIPE_BYTES = 1 << 20


@contextmanager
def delaying(endpoint: str, seconds: float) -> Iterator[str]:
    """Gives an endpoint that passes each request on to `endpoint` after `seconds`."""
    server = urlsplit(endpoint)

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    def serve(client: socket.socket) -> None:
        with client, socket.create_connection((server.hostname, server.port or 80)) as store:
            for end in (client, store):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = Thread(target=pass_replies, args=(store, client), daemon=True)
            replies.start()
            pass_requests(client, store, seconds)
            replies.join()

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        Thread(target=accept, args=(listener,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def pass_requests(client: socket.socket, store: socket.socket, seconds: float) -> None:
    """Every request's body must have a `Content-Length`, as S3 demands."""
    with suppress(OSError), pipe() as ends:
        start = b""
        while piece := client.recv(1 << 14):
            head, blank_line, body = (start := start + piece).partition(b"\r\n\r\n")
            if blank_line:
                length = re.search(rb"\ncontent-length: *(\d+)", head, re.I)
                time.sleep(seconds)
                store.sendall(start)
                move(client, store, int(length[1]) - len(body) if length else 0, ends)
                start = b""
    with suppress(OSError):
        store.shutdown(socket.SHUT_WR)


def pass_replies(store: socket.socket, client: socket.socket) -> None:
    with suppress(OSError), pipe() as ends:
        move(store, client, 1 << 62, ends)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


def move(source: socket.socket, target: socket.socket, count: int, ends: tuple[int, int]) -> None:
    """Moves up to `count` bytes within the kernel, so that the proxy takes little from the job's cores."""
    while count > 0 and (waiting := os.splice(source.fileno(), ends[1], min(count, PIPE_BYTES))):
        count -= waiting
        while waiting:
            waiting -= os.splice(ends[0], target.fileno(), waiting)


@contextmanager
def pipe() -> Iterator[tuple[int, int]]:
    ends = os.pipe()
    try:
        with suppress(PermissionError):
            fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES)
        yield ends
    finally:
        for end in ends:
            os.close(end)
