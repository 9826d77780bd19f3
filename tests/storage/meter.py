"""A relay on loopback that counts the bytes that a server sends, and notes the requests."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Meter(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port = urlsplit(target).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.pieces = []  # the size of each that the server has sent
        self.requests = []  # the method and path of each


class _Relay(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as server:
            threading.Thread(
                target=_pump, args=(self.request, server, self._note), daemon=True
            ).start()
            _pump(server, self.request, lambda data: self.server.pieces.append(len(data)))

    def _note(self, data):
        if line := re.match(rb"([A-Z]+) (/\S*) HTTP/", data):
            self.server.requests.append((line[1].decode(), line[2].decode()))


def _pump(source, target, note):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            note(data)
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@contextmanager
def metered(url):
    with Meter(url) as meter:
        threading.Thread(target=meter.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield meter
        finally:
            meter.shutdown()
