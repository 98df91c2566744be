"""Worker processes, and the queue before them. To stop a task is to kill its process."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from typing import Any, TypeVar

import psutil

from service.errors import Refusal, log, out_of_memory, refusal
from service.logs import request_id
from service.payload import Payload
from service.records import Entry
from service.settings import Settings
from service.uploads import Upload, UploadMemory
from service.worker import Context, Kind

T = TypeVar("T")
_ENVIRONMENT = {
    # Freed blocks are kept for the next pass; asking the system again costs more than the pass.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# A worker that holds on to more than this after its task is ended.
_IDLE_BYTES = 400 * 2**20
_WATCH_SECONDS = 0.05


class _Worker:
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

    def bury(self) -> int:
        self.kill()
        self.process.communicate()
        return int(self.process.returncode)


class MemoryWatch:
    """Keeps all requests together within their memory, by stopping the largest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.uploads = UploadMemory(limit // 2)
        self.busy: set[_Worker] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, worker: _Worker) -> None:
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


class Pool:
    def __init__(
        self, settings: Settings, memory: MemoryWatch, find_model: Callable[[str], Awaitable[Entry]]
    ) -> None:
        self._settings, self._memory, self._find_model = settings, memory, find_model
        self._turns = asyncio.Semaphore(settings.max_running)
        # Pipes block, so each running task has a thread that waits on its worker.
        self._threads = ThreadPoolExecutor(2 * settings.max_running, "pool")
        self._idle: list[_Worker] = []
        #: Tasks running or waiting.
        self.load = 0

    def check_room(self, upload: Upload | None = None) -> None:
        if self.load >= self._settings.max_running + self._settings.max_queued:
            if upload:
                upload.release()
            raise refusal(
                429, "busy", f"{self.load} requests are ahead of this one (max_queued): try again"
            )

    def submit(
        self,
        task: Callable[[Context], T],
        payload: Payload | None = None,
        upload: Upload | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> "asyncio.Task[T]":
        """Takes `upload` over. Cancelling the result stops the work."""
        self.check_room(upload)

        def leave(_: object) -> None:
            self.load -= 1
            if upload:
                upload.release()

        self.load += 1
        running = asyncio.create_task(
            self._run(task, payload or Payload({}, "", b""), upload, on_progress)
        )
        running.add_done_callback(leave)
        return running

    async def _run(
        self,
        task: Callable[[Context], T],
        payload: Payload,
        upload: Upload | None,
        on_progress: Callable[[float], None],
    ) -> T:
        async with self._turns:
            on_progress(0.0)
            worker, ended = self._take_worker(), False
            self._memory.watch(worker)
            try:
                async with asyncio.timeout(self._settings.max_seconds):
                    await self._in_thread(worker.send, task, payload, upload, request_id.get())
                    if upload:
                        upload.release()
                    kind, result = await self._listen(worker, on_progress)
                ended = True
            except TimeoutError:
                message = f"the work took over {self._settings.max_seconds:g} seconds (max_seconds)"
                raise refusal(422, "time_limit", f"{message}: ask for less", "body") from None
            except (EOFError, OSError):
                raise await self._cause_of_death(worker) from None
            finally:
                self._put_back(worker, ended)
        if kind == "refused":
            raise result
        return result  # type: ignore[no-any-return]

    def _in_thread(self, work: Callable[..., T], *arguments: object) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def _listen(
        self, worker: _Worker, on_progress: Callable[[float], None]
    ) -> tuple[Kind, Any]:
        while True:
            kind, content = await self._in_thread(worker.connection.recv)
            if kind == "progress":
                on_progress(content)
            elif kind == "model":
                try:
                    answer: Entry | Refusal = await self._find_model(content)
                except Refusal as error:
                    answer = error
                await self._in_thread(worker.connection.send, answer)
            else:
                return kind, content

    def _take_worker(self) -> _Worker:
        while self._idle:
            if (worker := self._idle.pop()).process.poll() is None:
                return worker
        return _Worker(self._settings)

    def _put_back(self, worker: _Worker, ended: bool) -> None:
        self._memory.busy.discard(worker)
        if (
            ended
            and not worker.verdict
            and worker.memory() < min(_IDLE_BYTES, self._memory.limit / 8)
        ):
            self._idle.append(worker)
        else:
            worker.kill()
            self._threads.submit(worker.bury)

    async def _cause_of_death(self, worker: _Worker) -> Refusal:
        # It is usually dead already, and then keeps the status that it ended with.
        worker.kill()
        status = await self._in_thread(worker.process.wait)
        if worker.verdict:
            return worker.verdict
        log.error("a worker process ended with status %s", status)
        # The kernel kills for want of memory, and native readers abort for it.
        if status in (-signal.SIGKILL, -signal.SIGABRT):
            return out_of_memory()
        return refusal(500, "internal_error", "the worker process ended unexpectedly")

    def close(self) -> None:
        for worker in self._idle:
            worker.bury()
        self._threads.shutdown(wait=False)
