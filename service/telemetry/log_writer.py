"""Standard error, written by a thread of its own, so that a slow reader holds up no request."""

import os
import select
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

import orjson

# About 2 MB. Lines past these are dropped, and counted.
_MOST_WAITING = 10_000
# Waking the thread for each line would cost more than a prediction.
_GATHER_SECONDS = 0.02
_FLUSH_SECONDS = 1


class LogWriter:
    def __init__(self) -> None:
        #: Lines, and the events of those who wait for the lines before them.
        self._waiting: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)

    def start(self) -> None:
        if not self._thread.is_alive():
            self._thread.start()

    def add(self, line: bytes) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            # This also makes a copy of the right size: orjson's own result takes 4 kB.
            self._waiting.put(line + b"\n")
        else:
            self._dropped += 1

    def flush(self) -> None:
        if self._thread.is_alive():
            self._waiting.put(written := threading.Event())
            written.wait(_FLUSH_SECONDS)

    def _run(self) -> None:
        while True:
            items = [self._waiting.get()]
            time.sleep(_GATHER_SECONDS)
            items += [self._waiting.get() for _ in range(self._waiting.qsize())]
            _write([item for item in items if isinstance(item, bytes)] + self._losses())
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()

    def _losses(self) -> list[bytes]:
        dropped, self._dropped = self._dropped, 0
        message = f"{dropped} lines were dropped, because the log was not being read"
        line = {"time": round(time.time(), 3), "level": "warning", "message": message}
        return [orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)] if dropped else []


def _write(lines: list[bytes]) -> None:
    """In pieces that a pipe keeps whole, so that the lines of several processes don't mix."""
    piece = b""
    with suppress(OSError):  # The disk may be full.
        for line in lines:
            if len(piece) + len(line) > select.PIPE_BUF:
                os.write(2, piece)
                piece = b""
            piece += line
        os.write(2, piece)
