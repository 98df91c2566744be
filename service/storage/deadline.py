"""When the current call to the store must have ended."""

import time
from contextvars import ContextVar

deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def seconds_left(otherwise: float) -> float:
    """`otherwise` is for work outside any call, such as opening the store."""
    end = deadline.get()
    return otherwise if end is None else end - time.monotonic()
