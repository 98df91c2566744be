"""How far a long computation has come, for whoever listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Stage:
    listener: Callable[[float], None]
    done: float = 0.0


_current: ContextVar[_Stage | None] = ContextVar("stage", default=None)


@contextmanager
def reported_to(listener: Callable[[float], None]) -> Iterator[None]:
    token = _current.set(_Stage(listener))
    try:
        yield
    finally:
        _current.reset(token)


def report(share_done: float) -> None:
    if (current := _current.get()) and share_done > current.done:
        current.done = share_done
        current.listener(share_done)


def tick(share: float = 0.1) -> None:
    """Note one of an unknown number of passes: each takes `share` of what is left."""
    if current := _current.get():
        report(current.done + (1 - current.done) * share)


@contextmanager
def stage(start: float, end: float) -> Iterator[None]:
    """Work inside counts from `start` to `end` of the work around it."""
    outer = _current.get() or _Stage(lambda _: None)
    with reported_to(lambda share: outer.listener(start + share * (end - start))):
        yield
    report(end)


@contextmanager
def by_hand() -> Iterator[Callable[[float], None]]:
    """Ignore the ticks of the work inside, which reports through the function yielded."""
    outer = _current.get() or _Stage(lambda _: None)
    with reported_to(lambda _: None):
        yield outer.listener


def each[T, R](items: Sequence[T], work: Callable[[T], R]) -> list[R]:
    """Do equally long pieces of work in turn."""
    results = []
    for done, item in enumerate(items):
        with stage(done / len(items), (done + 1) / len(items)):
            results.append(work(item))
    return results
