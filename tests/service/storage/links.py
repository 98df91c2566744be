"""A link to PostgreSQL that can fail at the worst moment."""

import socket
import socketserver
import threading
from contextlib import suppress

from sqlalchemy import make_url


class CommitSwallower(socketserver.ThreadingTCPServer):
    """It passes one COMMIT on, and then hangs up instead of passing the reply back."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self._target, self._mark, self.has_swallowed = make_url(url), None, threading.Event()
        self.url = self._target.set(port=self.server_address[1]).render_as_string(False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def swallow_commit_after(self, mark):
        self._mark = mark

    def finish_request(self, caller, _):
        is_marked, is_doomed = False, threading.Event()

        def pass_back():
            with suppress(OSError):
                while (data := database.recv(2**16)) and not is_doomed.is_set():
                    caller.sendall(data)
                caller.shutdown(socket.SHUT_RDWR)
            if is_doomed.is_set():
                self.has_swallowed.set()

        database = socket.create_connection((self._target.host, self._target.port))
        with database, suppress(OSError):
            threading.Thread(target=pass_back, daemon=True).start()
            while data := caller.recv(2**16):
                is_marked |= bool(self._mark and self._mark in data)
                if is_marked and b"COMMIT\0" in data:
                    self._mark = None
                    is_doomed.set()
                database.sendall(data)
