"""Data in parts that work is mapped over. Threads, streaming and clusters differ only here."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from logitd.core.arrays import Array

# Threads take turns at the GIL between NumPy's calls, so each call must be long. Partitions of this
# size still keep their row vectors in the cache.
_CELLS_PER_PART = 1_100_000
_ROWS_PER_PART = 64_000
_pool: ThreadPoolExecutor | None = None


def use_threads(count: int) -> Callable[[], None]:
    """Map over parts on `count` threads. BLAS, whose setting is process-wide, gets one.

    Gives the function that puts both back as they were.
    """
    global _pool
    limit, earlier = _libraries().limit(limits=1, user_api="blas"), _pool
    quiet = partial(np.seterr, all="ignore")
    pool = _pool = ThreadPoolExecutor(count - 1, "parts", quiet) if count > 1 else None

    def put_back() -> None:
        global _pool
        _pool = earlier
        limit.restore_original_limits()
        if pool:
            pool.shutdown()

    return put_back


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a small fit."""
    return ThreadpoolController()


def in_threads[T, U](work: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """The results in order; of several errors, the earliest item's is raised.

    The caller works too, from the far end, which saves waking a thread and lets calls nest.
    """
    if _pool is None or len(items) < 2:
        return [work(item) for item in items]
    # A cancelled task stays in the pool's queue for a while, and must not keep its data alive.
    calls: dict[int, Callable[[], U]] = {
        position: partial(work, item) for position, item in enumerate(items)
    }
    futures = [_pool.submit(_take_and_call, calls, i) for i in range(len(items) - 1)] + [
        Future[U]()
    ]
    for position in reversed(range(len(items))):
        if not futures[position].cancel():
            break
        futures[position] = Future()
        try:
            futures[position].set_result(_take_and_call(calls, position))
        except Exception as error:
            futures[position].set_exception(error)
    return [future.result() for future in futures]


def _take_and_call[U](calls: dict[int, Callable[[], U]], position: int) -> U:
    return calls.pop(position)()


def cuts(rows: int, width: int) -> list[slice]:
    """Where to cut rows into parts. It ignores the thread count, so results do too."""
    per_part = max(min(_CELLS_PER_PART // (width + 1), _ROWS_PER_PART), 4 * width)
    small = rows <= per_part and rows * width < _CELLS_PER_PART // 2
    count = 1 if small else 2 * math.ceil(rows / per_part / 2)
    return [slice(*ends) for ends in pairwise(rows * i // count for i in range(count + 1))]


def add(left: Any, right: Any) -> Any:
    """Merge two parts' results: tuples item by item, all else by `+`."""
    if isinstance(left, tuple):
        items = map(add, left, right, strict=True)
        return left._make(items) if hasattr(left, "_make") else tuple(items)
    return None if left is None else left + right


def add_up[U](results: Iterable[U]) -> U:
    return reduce(add, results)


class Partitions[T](ABC):
    #: Whether all rows can be gathered in one place.
    in_memory = False

    @abstractmethod
    def total[U](self, work: Callable[[T], U]) -> U:
        """The sum of `work` over the parts, added in their order whatever the scheduling."""

    @abstractmethod
    def derive[U](self, change: Callable[[T], U]) -> Partitions[U]:
        """The changed parts. They may be computed anew for each pass."""

    def each[U](self, work: Callable[[T], U]) -> list[U]:
        return self.total(lambda part: [work(part)])

    def gather(self, work: Callable[[T], Array]) -> Array:
        return np.concatenate(self.each(work))


class InMemory[T](Partitions[T]):
    in_memory = True

    def __init__(self, parts: Sequence[T]) -> None:
        self._parts = parts

    def total[U](self, work: Callable[[T], U]) -> U:
        return add_up(in_threads(work, self._parts))

    def derive[U](self, change: Callable[[T], U]) -> Partitions[U]:
        return InMemory(in_threads(change, self._parts))
