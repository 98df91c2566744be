"""What a server process holds while it runs, and how a route hands work to it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel
from starlette.requests import Request

from logitd.service.http import uploads
from logitd.service.ledger.keeper import JUDGE_SECONDS, TIDY_SECONDS, Ledgers
from logitd.service.messages.parsing import parse
from logitd.service.messages.payload import Payload
from logitd.service.refusals import Refusal
from logitd.service.serving.drift_watch import EXPIRE_SECONDS, SAVE_SECONDS, DriftWatch
from logitd.service.settings import Settings
from logitd.service.storage.count_store import CountStore
from logitd.service.storage.database import Database
from logitd.service.storage.errors import StorageError, UnavailableError
from logitd.service.storage.job_store import JobStore
from logitd.service.storage.registry import Registry
from logitd.service.storage.store import Store
from logitd.service.telemetry import metrics
from logitd.service.telemetry.logs import flush_log, log
from logitd.service.telemetry.watching import repeat
from logitd.service.workers import tasks
from logitd.service.workers.context import Context, Services
from logitd.service.workers.drift_gauges import DriftGauges
from logitd.service.workers.jobs import Jobs
from logitd.service.workers.memory import WATCH_SECONDS, MemoryWatch
from logitd.service.workers.pool import Pool
from logitd.service.workers.upload import Upload

# All that a worker needs to see. The key is not among them.
_PASSED_ON = ("content-type", "accept", "inference-header-content-length")
_MEASURE_SECONDS = 1
# One row of a wide table takes this much as Parquet, which describes each column at length.
_FEW_ROWS_BYTES = 2**18
_NICENESS = {"training": 15, "reports": 15, "scoring": 5, "few_rows": 0}
# Past this, the server answers while it loads, so that no probe takes it for dead.
_START_SECONDS = 5


@dataclass
class Runtime:
    settings: Settings
    registry: Registry
    jobs: Jobs
    memory: MemoryWatch
    drift: DriftWatch
    ledgers: Ledgers
    #: No kind of work waits behind another: fits, reports, large predictions and small ones.
    training: Pool
    reports: Pool
    scoring: Pool
    few_rows: Pool
    gauges: DriftGauges
    #: Whether the versions that names serve are in memory.
    is_loaded: bool = field(default=False, init=False)

    @property
    def pools(self) -> dict[str, Pool]:
        return {name: getattr(self, name) for name in _NICENESS}

    def check_ready(self) -> None:
        self.registry.check_fresh()
        if not self.is_loaded:
            raise UnavailableError("the server is still loading the versions that names serve")

    async def load(self) -> None:
        """If the store fails meanwhile, the rest are loaded when they are first asked for."""
        with suppress(StorageError, Refusal):
            if served := await self.registry.read(self.registry.store.served):
                await asyncio.gather(
                    self.few_rows.submit(tasks.warm_up), self.registry.load_served(served)
                )
        self.is_loaded = True

    async def receive(self, request: Request) -> tuple[Payload, Upload | None]:
        body, upload = await uploads.receive(request, self.memory.transfers, self.settings)
        headers = request.scope["state"]["headers"]
        passed = {name: headers[name] for name in _PASSED_ON if name in headers}
        query = request.scope["query_string"].decode(errors="replace")
        return Payload(passed, query, body), upload

    async def run_on_body[T](self, request: Request, task: Callable[[Context], T]) -> T:
        self.reports.check_room()
        return await while_connected(
            request, self.reports.submit(task, *await self.receive(request))
        )

    async def fields[R: BaseModel](self, request: Request, schema: type[R]) -> R:
        """Of a request that holds no rows. One with no body has the defaults."""
        payload, upload = await self.receive(request)
        if upload:
            upload.release()
        payload.body = payload.body or (b"" if upload and upload.file else b"{}")
        return parse(payload, schema, self.settings.max_nesting)[0]

    def pool_for(self, payload: Payload, upload: Upload | None) -> Pool:
        """For rows that a caller waits on."""
        size = upload.size if upload else len(payload.body)
        return self.few_rows if size <= _FEW_ROWS_BYTES else self.scoring

    async def measure(self) -> None:
        for name, pool in self.pools.items():
            metrics.RUNNING.labels(name).set(pool.running)
            metrics.QUEUED.labels(name).set(pool.load - pool.running)
        metrics.JOBS.set(len(self.jobs))
        metrics.CACHED_MODELS.set(len(self.registry.cache))
        metrics.CACHED_BYTES.set(self.registry.cache.size)
        metrics.TRANSFER_BYTES.set(self.memory.transfers.used)
        metrics.STALE_SECONDS.set(self.registry.stale_seconds())
        metrics.STORE_UP.set(self.registry.health.is_up)


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.scope["state"]["runtime"]
    return runtime


async def while_connected[T](request: Request, work: asyncio.Task[T]) -> T:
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


async def in_worker[T](request: Request, task: Callable[[Context], T]) -> T:
    """For work that needs no body, such as a report."""
    return await while_connected(request, runtime_of(request).reports.submit(task))


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Runtime]:
    # Once it has freed one large block, glibc stops handing smaller ones back to the system.
    # Fetching them anew would double the cost of a 1,000-row prediction.
    np.empty(2**24, np.uint8)
    database = Database(settings.store, settings.cache_bytes, settings.store_seconds)
    memory = MemoryWatch(settings.max_memory_bytes // settings.workers)
    registry = Registry(
        Store(database), min(settings.cache_bytes, memory.limit // 4), settings.max_stale_seconds
    )
    services = Services(registry, ledgers := Ledgers(registry))
    pools = {name: Pool(settings, memory, services, nice) for name, nice in _NICENESS.items()}
    jobs = Jobs(JobStore(database), registry.health)
    drift = DriftWatch(CountStore(database))
    gauges = DriftGauges(CountStore(database), pools["reports"])
    runtime = Runtime(settings, registry, jobs, memory, drift, ledgers, gauges=gauges, **pools)
    watches = [
        asyncio.create_task(watch)
        for watch in (
            runtime.load(),
            registry.watch_store(),
            repeat(memory.look, WATCH_SECONDS),
            repeat(runtime.measure, _MEASURE_SECONDS),
            repeat(drift.save, SAVE_SECONDS),
            repeat(drift.expire, EXPIRE_SECONDS),
            repeat(ledgers.judge, JUDGE_SECONDS),
            repeat(ledgers.tidy, TIDY_SECONDS),
        )
    ]
    try:
        await asyncio.wait(watches[:1], timeout=_START_SECONDS)
        yield runtime
    finally:
        await jobs.drain(settings.drain_seconds)
        await drift.save_all()
        for watch in watches:
            watch.cancel()
        await asyncio.wait(watches)
        for pool in pools.values():
            pool.close()
        database.close()
        log.info("stopped")
        flush_log()
