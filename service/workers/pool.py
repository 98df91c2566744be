"""The queue before the workers. To stop a task is to kill its process."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from logitd.service.messages.payload import Payload
from logitd.service.refusals import Refusal, out_of_memory, refusal
from logitd.service.settings import Settings
from logitd.service.storage.errors import StorageError
from logitd.service.telemetry.logs import log, request_id
from logitd.service.telemetry.metrics import KILLED_WORKERS
from logitd.service.workers.context import Context, Kind, Services
from logitd.service.workers.memory import MemoryWatch
from logitd.service.workers.upload import Upload
from logitd.service.workers.worker import Worker

# A worker that holds on to more than this after its task is ended.
_IDLE_BYTES = 400 * 2**20


class Pool:
    def __init__(
        self,
        settings: Settings,
        memory: MemoryWatch,
        services: Services,
        niceness: int,
    ) -> None:
        """The higher the `niceness`, the more its workers give way to other processes."""
        self._niceness = niceness
        self._settings, self._memory, self._services = settings, memory, services
        self._turns = asyncio.Semaphore(settings.max_running)
        # Pipes block, so each running task has a thread that waits on its worker.
        self._threads = ThreadPoolExecutor(2 * settings.max_running, "pool")
        self._idle: list[Worker] = []
        #: Tasks running or waiting.
        self.load = 0
        self.running = 0

    def check_room(self, upload: Upload | None = None) -> None:
        if self.load >= self._settings.max_running + self._settings.max_queued:
            if upload:
                upload.release()
            raise refusal(
                429, "busy", f"{self.load} requests are ahead of this one (max_queued): try again"
            )

    def submit[T](
        self,
        task: Callable[[Context], T],
        payload: Payload | None = None,
        upload: Upload | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> asyncio.Task[T]:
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

    async def _run[T](
        self,
        task: Callable[[Context], T],
        payload: Payload,
        upload: Upload | None,
        on_progress: Callable[[float], None],
    ) -> T:
        async with self._turns:
            on_progress(0.0)
            worker, ended = self._take_worker(), False
            self._memory.busy.add(worker)
            self.running += 1
            try:
                async with asyncio.timeout(self._settings.max_seconds):
                    await self._in_thread(worker.send, task, payload, upload, request_id.get())
                    if upload:
                        upload.release()
                    kind, result = await self._listen(worker, on_progress)
                ended = True
            except TimeoutError:
                KILLED_WORKERS.labels("time_limit").inc()
                message = f"the work took over {self._settings.max_seconds:g} seconds (max_seconds)"
                raise refusal(422, "time_limit", f"{message}: ask for less", "body") from None
            except EOFError, OSError:
                raise await self._cause_of_death(worker) from None
            finally:
                self.running -= 1
                self._put_back(worker, ended=ended)
        if kind == "refused":
            raise result
        return result  # type: ignore[no-any-return]

    def _in_thread[T](self, work: Callable[..., T], *arguments: object) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def _listen(
        self, worker: Worker, on_progress: Callable[[float], None]
    ) -> tuple[Kind, Any]:
        while True:
            kind, content = await self._in_thread(worker.connection.recv)
            if kind == "progress":
                on_progress(content)
            elif kind == "call":
                try:
                    answer = await content[0](self._services, *content[1])
                except StorageError as error:
                    answer = error
                await self._in_thread(worker.connection.send, answer)
            else:
                return kind, content

    def _take_worker(self) -> Worker:
        while self._idle:
            self._memory.idle.discard(worker := self._idle.pop())
            if not worker.verdict and worker.process.poll() is None:
                return worker
            self._threads.submit(worker.bury)
        return Worker(self._settings, self._niceness)

    def _put_back(self, worker: Worker, *, ended: bool) -> None:
        self._memory.busy.discard(worker)
        if (
            ended
            and not worker.verdict
            and worker.memory() < min(_IDLE_BYTES, self._memory.limit / 8)
        ):
            self._idle.append(worker)
            self._memory.idle.add(worker)
        else:
            worker.kill()
            self._threads.submit(worker.bury)
        # The task's reply may have the memory that the task has just given up.
        self._memory.measure()

    async def _cause_of_death(self, worker: Worker) -> Refusal:
        # It is usually dead already, and then keeps the status that it ended with.
        worker.kill()
        status = await self._in_thread(worker.process.wait)
        KILLED_WORKERS.labels("memory" if worker.verdict else "died").inc()
        if worker.verdict:
            return worker.verdict
        log.error("a worker process ended with status %s", status)
        if status == -signal.SIGABRT:  # Native readers abort when they are refused memory.
            return out_of_memory()
        message = "the worker process was killed, perhaps by a machine short of memory: try again"
        return refusal(503, "worker_lost", message)

    def close(self) -> None:
        for worker in self._idle:
            worker.bury()
        self._threads.shutdown(wait=False)
