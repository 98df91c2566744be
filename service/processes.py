"""The server's hold on its worker processes, and on their memory."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle

import psutil

from service.errors import Refusal, out_of_memory, refusal
from service.payload import Payload
from service.settings import Settings
from service.uploads import Upload, UploadMemory

_ENVIRONMENT = {
    # Freed blocks are kept for the next pass; asking the system again costs more than the pass.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
_WATCH_SECONDS = 0.05


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.connection, theirs = Pipe()
        self.process = psutil.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                "from service.worker import main; main()",
                str(theirs.fileno()),
            ],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            # The last is how many threads Arrow takes.
            env=_ENVIRONMENT | os.environ | {"OMP_NUM_THREADS": str(settings.threads)},
            process_group=0,
        )
        theirs.close()
        self.connection.send(settings)
        #: Why the server killed it.
        self.verdict: Refusal | None = None

    def send(
        self, task: object, payload: Payload, upload: Upload | None, identifier: str | None
    ) -> None:
        file = upload and upload.file
        self.connection.send((task, payload, file is not None, identifier))
        if file:
            send_handle(self.connection, file.fileno(), self.process.pid)

    def memory(self) -> int:
        try:
            return int(self.process.memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self, verdict: Refusal | None = None) -> None:
        self.verdict = self.verdict or verdict
        with suppress(psutil.Error):
            self.process.kill()

    def bury(self) -> None:
        self.kill()
        self.process.communicate()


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
