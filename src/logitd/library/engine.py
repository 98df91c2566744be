"""Run the service's engine in the caller's process, and leave that process as it was."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from logitd.core.data.partitions import use_threads
from logitd.core.errors import InputError
from logitd.library.errors import RefusedError
from logitd.service.refusals import worded

_MOST_THREADS = 16
_lock = threading.Lock()
_running = 0
_put_back: Callable[[], None] | None = None


@contextmanager
def engine(threads: int | None = None) -> Iterator[None]:
    """Calls may overlap. The first sets the threads up, and the last puts them back."""
    global _running, _put_back
    with _lock:
        if not _running:
            _put_back = use_threads(threads or min(os.process_cpu_count() or 1, _MOST_THREADS))
        _running += 1
    try:
        yield
    except InputError as error:
        raise RefusedError(error.message) from None
    except ValidationError as error:
        raise RefusedError(
            "; ".join(each.msg for each in worded(error.errors(), "body").details)
        ) from None
    finally:
        with _lock:
            _running -= 1
            if not _running and _put_back:
                _put_back()
