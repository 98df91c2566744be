"""One line of JSON for each event. No line holds a key, a query string or a caller's data."""

import logging
import os
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar

import orjson

log = logging.getLogger("logitd")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": round(record.created, 3),
            "level": record.levelname.lower(),
            "request_id": request_id.get(),
            "message": record.getMessage(),
        }
        return orjson.dumps(line).decode()


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(logging.INFO)
    # It quotes the bytes of a malformed upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def log_request(identifier: str, method: str, route: str, status: int, seconds: float) -> None:
    """Written directly: through `logging`, the line would cost as much as a prediction."""
    line = {
        "time": round(time.time(), 3),
        "level": "info",
        "request_id": identifier,
        "method": method,
        "route": route,
        "status": status,
        "ms": round(seconds * 1000, 2),
    }
    with suppress(OSError):  # A full disk must not stop predictions.
        os.write(2, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def log_fault(error: BaseException) -> None:
    """An exception's own message may quote data, so only its type and place are logged."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
