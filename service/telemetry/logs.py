"""One line of JSON for each event. No line holds a key, a query string or a caller's data."""

import logging
import time
import traceback
from contextvars import ContextVar

import orjson

from logitd.service.telemetry.log_writer import LogWriter

log = logging.getLogger("logitd")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
#: The name of the request's key.
caller: ContextVar[str | None] = ContextVar("caller", default=None)


_writer = LogWriter()


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": round(record.created, 3),
            "level": record.levelname.lower(),
            "request_id": request_id.get(),
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["traceback"] = _place_of(error)
        _writer.add(orjson.dumps(line))

    def flush(self) -> None:
        flush_log()


def flush_log() -> None:
    """For a process that is about to end."""
    _writer.flush()


def configure_logging() -> None:
    _writer.start()
    logging.captureWarnings(capture=True)
    logging.basicConfig(handlers=[_Lines()], level=logging.WARNING, force=True)
    log.setLevel(logging.INFO)
    # It quotes the bytes of a malformed upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def log_request(identifier: str, method: str, route: str, status: int, seconds: float) -> None:
    """Written directly: through `logging`, the line would cost as much as a prediction."""
    # round() goes through decimal text, which takes longer than the rest of the line.
    line = {
        "time": int(time.time() * 1000) / 1000,
        "level": "info",
        "request_id": identifier,
        "caller": caller.get(),
        "method": method,
        "route": route,
        "status": status,
        "ms": int(seconds * 100_000) / 100,
    }
    _writer.add(orjson.dumps(line))


def log_change(change: str, **what: object) -> None:
    """Who changed what. It is logged even where requests are not."""
    known = {"time": round(time.time(), 3), "level": "info", "request_id": request_id.get()}
    _writer.add(orjson.dumps(known | {"caller": caller.get(), "change": change} | what))


def log_fault(error: BaseException) -> None:
    log.error("%s", _place_of(error))


def _place_of(error: BaseException) -> str:
    """An exception's own message may quote data, so only its type and place are logged."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
