"""Passes TCP connections on to another address: `relay.py FROM TO PORT...`.

hosts.sh joins each host's loopback to that of the stores with it, since those listen nowhere else.
"""

import socket
import sys
from contextlib import suppress
from threading import Thread


def pour(source, target):
    with suppress(OSError):
        while piece := source.recv(1 << 16):
            target.sendall(piece)
        target.shutdown(socket.SHUT_WR)


def connect(client, address):
    with suppress(OSError), client, socket.create_connection(address) as server:
        replies = Thread(target=pour, args=(server, client))
        replies.start()
        pour(client, server)
        replies.join()


def serve(listener, address):
    while True:
        Thread(target=connect, args=(listener.accept()[0], address)).start()


near, far, *ports = sys.argv[1:]
for port in map(int, ports):
    Thread(target=serve, args=(socket.create_server((near, port)), (far, port))).start()
