"""The watch on all the memory that a server process answers for."""

import asyncio
import math
import time

import psutil

from logitd.service.refusals import out_of_memory
from logitd.service.workers import heap
from logitd.service.workers.transfers import Transfers, no_memory
from logitd.service.workers.worker import Worker

WATCH_SECONDS, _LEAST_SECONDS = 0.025, 0.002
# In bytes a second. A worker reaches this where it fills huge pages.
_FASTEST_GROWTH = 10e9
# About what a worker can add between two looks.
_HEADROOM_BYTES = 64 * 2**20
# Giving memory back takes some milliseconds.
_TRIM_SECONDS = 1


class MemoryWatch:
    """Keeps the server, its transfers and its workers together within their limit."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._ceiling = limit - min(_HEADROOM_BYTES, limit // 8)
        self.transfers = Transfers(limit // 2)
        self.busy: set[Worker] = set()
        self.idle: set[Worker] = set()
        self._server = psutil.Process()
        self._at_start, self._trimmed_at = self._server.memory_info().rss, 0.0
        heap.share_among_threads()

    def _own_memory(self) -> int:
        """The server's, less what it can give back if it has grown by an eighth of the limit."""
        size, now = self._server.memory_info().rss, time.monotonic()
        if size - self._at_start < self.limit / 8 or now - self._trimmed_at < _TRIM_SECONDS:
            return size
        heap.trim()
        self._trimmed_at = now
        return self._server.memory_info().rss

    async def look(self) -> None:
        """Again and sooner, for as long as a task could fill what is left before the next look."""
        while (seconds := self.measure() / _FASTEST_GROWTH) < WATCH_SECONDS:
            await asyncio.sleep(max(seconds, _LEAST_SECONDS))

    def measure(self) -> float:
        """Frees memory if it is short, and gives the bytes left. Infinite if no task runs."""
        if not self.busy and not self.transfers.used:
            self.transfers.allow(self.limit)
            return math.inf
        own, in_files = self._own_memory(), self.transfers.in_files()
        # A task is to blame only if it would not fit beside a fresh server with a full cache.
        at_rest = min(own - (self.transfers.used - in_files), self._at_start + self.limit // 4)
        sizes = {each: each.memory() for each in self.busy | self.idle if not each.verdict}
        excess = own + in_files + sum(sizes.values()) - self._ceiling
        spare = sum(sizes[worker] for worker in self.idle & sizes.keys())
        self.transfers.allow(spare - excess - _HEADROOM_BYTES // 4)
        self._relieve(excess, sizes, at_rest)
        return max(-excess, 0) if self.busy else math.inf

    def _relieve(self, excess: int, sizes: dict[Worker, int], at_rest: int) -> None:
        """What is missed least goes first: idle workers, then transfers, then the largest task."""
        for worker in self.idle & sizes.keys():
            if excess > 0:
                excess -= sizes.pop(worker)
                worker.kill(no_memory())
        if excess <= 0:
            return
        largest = max(sizes, key=sizes.__getitem__, default=None)
        if largest and at_rest + sizes[largest] > self._ceiling:
            largest.kill(out_of_memory())
            return
        excess -= self.transfers.drop_stalled(excess)
        if self.transfers.drop_uploads(excess) < excess and largest:
            largest.kill(no_memory())
