"""A bad network between a browser and the test's server: a 202 can be late, or lost."""

import socket
import socketserver
import threading
from contextlib import suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            socket.create_connection(("127.0.0.1", self.server.port)) as upstream,
            suppress(OSError),
        ):
            threading.Thread(target=self._forward, args=[upstream], daemon=True).start()
            while data := upstream.recv(2**16):
                if data.startswith(b"HTTP/1.1 202"):
                    self.server.lets_202_pass.wait(60)
                    if self.server.to_lose:
                        self.server.to_lose -= 1
                        return self.request.shutdown(socket.SHUT_RDWR)
                self.request.sendall(data)

    def _forward(self, upstream):
        with suppress(OSError):
            while data := self.request.recv(2**16):
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.url = port, f"http://127.0.0.1:{self.server_address[1]}"
        self.lets_202_pass, self.to_lose = threading.Event(), 0
        self.lets_202_pass.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
