"""A worker process. It runs one task at a time, so that the server's own process never stalls."""

import gc
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any

from logitd.core import progress
from logitd.core.data.partitions import use_threads
from logitd.service.refusals import as_refusal
from logitd.service.settings import Settings
from logitd.service.telemetry.logs import configure_logging, flush_log, request_id
from logitd.service.workers.context import Context, Kind

# Mapping all pages at once is quicker than a fault for each, and shows them to the memory watch.
_MAPPING = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)


def _serve(server: Connection[Any, Any]) -> None:
    settings: Settings = server.recv()
    use_threads(settings.threads)
    while True:
        task, payload, body_follows, identifier = server.recv()
        request_id.set(identifier)
        if body_follows:
            descriptor = recv_handle(server)
            payload.body = mmap.mmap(descriptor, 0, _MAPPING, mmap.PROT_READ)
            os.close(descriptor)
        server.send(_outcome(task, Context(payload, settings, server, time.monotonic())))
        del task, payload


def _outcome(task: Callable[[Context], object], context: Context) -> tuple[Kind, object]:
    try:
        with progress.reported_to(context.report):
            return "done", task(context)
    except Exception as error:
        refused = as_refusal(error)
        if refused.status == 500:
            flush_log()  # The server may end this process as soon as it has the answer.
        return "refused", refused


def _end_with_server() -> None:
    """Standard input closes when the server does, even if that was killed."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    # Predictions get the processor first, and a worker is first to go when memory runs out.
    os.nice(int(sys.argv[2]))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # The server drains on these, and ends its workers itself.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_logging()
    gc.set_threshold(200_000)  # A large body makes millions of objects, none of them in a cycle.
    threading.Thread(target=_end_with_server, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)
