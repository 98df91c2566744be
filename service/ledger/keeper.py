"""The ledgers as one server process keeps them. It is used from the event loop alone."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from logitd.service.ledger.status import status_of
from logitd.service.messages.ledger import LedgerStatus
from logitd.service.storage.database import Lane
from logitd.service.storage.errors import (
    NoLedgerError,
    NoModelError,
    StorageError,
    UnavailableError,
)
from logitd.service.storage.ledger import deciding, keeping
from logitd.service.storage.ledger.book import Book
from logitd.service.storage.ledger.deciding import Entries, Ruling
from logitd.service.storage.ledger.rows import ROWS_AT_ONCE
from logitd.service.storage.ledger.writer import no_ledger
from logitd.service.storage.registry import Registry
from logitd.service.telemetry.logs import log_change

JUDGE_SECONDS, TIDY_SECONDS = 0.5, 5
# Outcomes fall due as time passes, and a replica may die before it has judged those that it took.
_JUDGE_ALL_SECONDS = 30
_NOT_RECORDED = (
    "the store is unavailable, so this decision could not be kept in the ledger. "
    'Try again, or send "record": false to predict without it'
)


@dataclass
class _Queue:
    """The requests that wait for one ledger's next commit."""

    waiting: list[tuple[Entries, asyncio.Future[list[Ruling] | None]]] = field(default_factory=list)
    task: asyncio.Task[None] | None = None

    def next_batch(self) -> list[tuple[Entries, asyncio.Future[list[Ruling] | None]]]:
        count, rows = 1, len(self.waiting[0][0].rows)
        while (
            count < len(self.waiting)
            and (rows := rows + len(self.waiting[count][0].rows)) <= ROWS_AT_ONCE
        ):
            count += 1
        batch, self.waiting = self.waiting[:count], self.waiting[count:]
        return batch


class Ledgers:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._database = registry, registry.store.database
        #: By name. They are read before the first prediction, so that none goes unrecorded.
        self.books = keeping.books(self._database)
        #: The latest of each, and when it was worked out.
        self.statuses: dict[str, tuple[LedgerStatus, float]] = {}
        self._revision: int | None = None
        self._loading = asyncio.Lock()
        self._queues: dict[bytes, _Queue] = {}
        self._unjudged: set[str] = set()
        self._log_holds_erased_rows = False
        registry.followers.append(self._follow)

    async def _follow(self, revision: int, lane: Lane) -> None:
        async with self._loading:
            if revision != self._revision:
                self.books = await self._database.call(lane, keeping.books, self._database)
                self._revision = revision

    async def find(self, name: str) -> Book:
        """Another replica may have only just started it."""
        if name not in self.books:
            await self._registry.refresh()
        if name not in self.books:
            raise no_ledger(name)
        return self.books[name]

    async def read[T](self, work: Callable[..., T], *arguments: object) -> T:
        """The result of one of the functions in `storage.ledger`."""
        return await self._database.call("read", work, self._database, *arguments)

    async def write[T](self, work: Callable[..., T], *arguments: object) -> T:
        return await self._database.call("ledger", work, self._database, *arguments)

    async def change(self, work: Callable[..., None], *arguments: object) -> None:
        """For what this process must know of at once."""
        await self.write(work, *arguments)
        await self._registry.refresh()

    def record(self, book: Book, entries: Entries) -> asyncio.Future[list[Ruling] | None]:
        """None if the ledger has been stopped meanwhile."""
        rulings = asyncio.get_running_loop().create_future()
        if not (queue := self._queues.get(book.secret)):
            queue = self._queues[book.secret] = _Queue()
            queue.task = asyncio.create_task(self._commit(book, queue))
        queue.waiting.append((entries, rulings))
        return rulings

    async def _commit(self, book: Book, queue: _Queue) -> None:
        """All that came during one commit go into the next."""
        while queue.waiting:
            await asyncio.sleep(0)
            batch, results = queue.next_batch(), list[list[Ruling] | None]()
            try:
                results += await self.write(deciding.record, book, [each for each, _ in batch])
            except NoLedgerError:
                results += [None] * len(batch)
            except Exception as error:
                if is_down := isinstance(error, UnavailableError):
                    batch, queue.waiting = batch + queue.waiting, []
                for _, waiter in (each for each in batch if not each[1].done()):
                    waiter.set_exception(UnavailableError(_NOT_RECORDED) if is_down else error)
            for (_, waiter), rulings in zip(batch, results, strict=False):
                if not waiter.done():
                    waiter.set_result(rulings)
        del self._queues[book.secret]

    def has_news(self, name: str) -> None:
        self._unjudged.add(name)

    async def status(self, name: str) -> LedgerStatus:
        """A rate that it finds broken is marked so, for every replica."""
        book, stored = await self.find(name), None
        with suppress(NoModelError):
            stored = await self._registry.find(name)
        status, onsets = await self.read(status_of, book, stored)
        if stored and onsets:
            await self.change(keeping.mark_broken, book, stored.certificate_key, onsets)
            log_change("found broken", name=name, version=status.version, rates=sorted(onsets))
        self.statuses[name] = status, time.monotonic()
        return status

    async def judge(self, seconds: float = _JUDGE_ALL_SECONDS) -> None:
        """Those that have news, and those that were last judged longer ago than that."""
        self.statuses = {name: own for name, own in self.statuses.items() if name in self.books}
        for name in list(self.books):
            last = self.statuses[name][1] if name in self.statuses else -seconds
            if name in self._unjudged or time.monotonic() > last + seconds:
                self._unjudged.discard(name)
                with suppress(StorageError):
                    await self.status(name)

    async def erase(self, work: Callable[..., int | None], *arguments: object) -> None:
        """Calls `work` for as long as it erases rows, with others' commits in between."""
        while True:
            started, count = time.monotonic(), await self.write(work, *arguments)
            self._log_holds_erased_rows |= count != 0
            if not count:
                break
            await asyncio.sleep(time.monotonic() - started)
        if self._log_holds_erased_rows:
            self._log_holds_erased_rows = not await self._database.call(
                "ledger", self._database.empty_log
            )

    async def tidy(self) -> None:
        with suppress(StorageError):
            await self.erase(keeping.erase_stopped)
            for book in self.books.values():
                await self.erase(keeping.expire, book)
