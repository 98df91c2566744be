"""glibc keeps what a flood of requests has freed, where it would count as in use for good."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_among_threads() -> None:
    """Else each thread gets a heap of its own, whose free end `trim` can't give back."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def trim() -> None:
    # A full collection would walk every cached model, and stall all callers meanwhile.
    gc.collect(1)
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
