"""The watch on the memory of workers and uploads."""

import asyncio

from logitd.service.refusals import out_of_memory, refusal
from logitd.service.workers.upload import UploadMemory
from logitd.service.workers.worker import Worker

_WATCH_SECONDS = 0.05


class MemoryWatch:
    """Keeps all requests together within their memory, by stopping the largest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.uploads = UploadMemory(limit // 2)
        self.busy: set[Worker] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, worker: Worker) -> None:
        self.busy.add(worker)
        self._timer = self._timer or asyncio.get_running_loop().call_later(
            _WATCH_SECONDS, self._look
        )

    def _look(self) -> None:
        self._timer = None
        sizes = {worker: worker.memory() for worker in self.busy}
        if not sizes:
            return
        largest = max(sizes, key=sizes.__getitem__)
        if sizes[largest] > self.limit:
            largest.kill(out_of_memory())
        elif sum(sizes.values()) + self.uploads.used > self.limit:
            message = "other requests need the service's memory (max_memory_bytes): try again"
            largest.kill(refusal(429, "busy", message))
        self.watch(largest)
