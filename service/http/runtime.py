"""What a server process holds while it runs, and how a route hands work to it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from starlette.requests import Request

from logitd.service.http import uploads
from logitd.service.messages.payload import Payload
from logitd.service.serving.drift_watch import EXPIRE_SECONDS, SAVE_SECONDS, DriftWatch
from logitd.service.settings import Settings
from logitd.service.storage.count_store import CountStore
from logitd.service.storage.database import Database
from logitd.service.storage.job_store import JobStore
from logitd.service.storage.registry import Registry
from logitd.service.storage.store import Store
from logitd.service.telemetry import metrics
from logitd.service.telemetry.logs import flush_log, log
from logitd.service.telemetry.watching import repeat
from logitd.service.workers.context import Context
from logitd.service.workers.jobs import Jobs
from logitd.service.workers.memory import WATCH_SECONDS, MemoryWatch
from logitd.service.workers.pool import Pool
from logitd.service.workers.upload import Upload

T = TypeVar("T")
# All that a worker needs to see. The key is not among them.
_PASSED_ON = ("content-type", "accept", "inference-header-content-length")
_MEASURE_SECONDS = 1


@dataclass
class Runtime:
    settings: Settings
    registry: Registry
    jobs: Jobs
    memory: MemoryWatch
    drift: DriftWatch
    #: For fits. Predictions and reports have a pool of their own, and never wait behind one.
    training: Pool
    scoring: Pool

    async def receive(self, request: Request) -> tuple[Payload, Upload | None]:
        body, upload = await uploads.receive(request, self.memory.transfers, self.settings)
        headers = request.scope["state"]["headers"]
        passed = {name: headers[name] for name in _PASSED_ON if name in headers}
        query = request.scope["query_string"].decode(errors="replace")
        return Payload(passed, query, body), upload

    async def run_on_body(self, request: Request, task: Callable[[Context], T]) -> T:
        self.scoring.check_room()
        return await while_connected(
            request, self.scoring.submit(task, *await self.receive(request))
        )

    async def measure(self) -> None:
        for name, pool in (("training", self.training), ("scoring", self.scoring)):
            metrics.RUNNING.labels(name).set(pool.running)
            metrics.QUEUED.labels(name).set(pool.load - pool.running)
        metrics.JOBS.set(len(self.jobs))
        metrics.CACHED_MODELS.set(len(self.registry.cache))
        metrics.CACHED_BYTES.set(self.registry.cache.size)
        metrics.TRANSFER_BYTES.set(self.memory.transfers.used)
        metrics.STORE_UP.set(self.registry.health.is_up)


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.scope["state"]["runtime"]
    return runtime


async def while_connected(request: Request, work: "asyncio.Task[T]") -> T:
    """The work's result. It is stopped if the caller goes first."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    watcher = asyncio.create_task(disconnected())
    try:
        await asyncio.wait([work, watcher], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise uploads.gone()
        return work.result()
    finally:
        watcher.cancel()
        work.cancel()


async def in_worker(request: Request, task: Callable[[Context], T]) -> T:
    """For work that needs no body, such as a report."""
    return await while_connected(request, runtime_of(request).scoring.submit(task))


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Runtime]:
    # Once it has freed one large block, glibc stops handing smaller ones back to the system.
    # Fetching them anew would double the cost of a 1,000-row prediction.
    np.empty(2**24, np.uint8)
    database = Database(settings.store, settings.cache_bytes, settings.store_seconds)
    memory = MemoryWatch(settings.max_memory_bytes // settings.workers)
    registry = Registry(Store(database), min(settings.cache_bytes, memory.limit // 4))
    training, scoring = (Pool(settings, memory, registry.find) for _ in range(2))
    jobs = Jobs(JobStore(database), registry.health)
    drift = DriftWatch(CountStore(database))
    runtime = Runtime(settings, registry, jobs, memory, drift, training, scoring)
    watches = [
        asyncio.create_task(watch)
        for watch in (
            registry.watch_store(),
            repeat(memory.look, WATCH_SECONDS),
            repeat(runtime.measure, _MEASURE_SECONDS),
            repeat(drift.save, SAVE_SECONDS),
            repeat(drift.expire, EXPIRE_SECONDS),
        )
    ]
    try:
        yield runtime
    finally:
        await jobs.drain(settings.drain_seconds)
        await drift.save_if_quick()
        for watch in watches:
            watch.cancel()
        await asyncio.wait(watches)
        training.close()
        scoring.close()
        database.close()
        log.info("stopped")
        flush_log()
