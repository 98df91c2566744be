"""What a task has to work with, inside a worker process."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

from logitd.service.ledger.keeper import Ledgers
from logitd.service.messages.payload import Payload
from logitd.service.settings import Settings
from logitd.service.storage.cache import ModelCache
from logitd.service.storage.errors import StorageError
from logitd.service.storage.ledger.book import Book
from logitd.service.storage.models import PackedModel, StoredModel
from logitd.service.storage.registry import Registry

#: What a worker sends: progress, a call for the server to make, or how the task ended.
Kind = Literal["progress", "call", "done", "refused"]
_REPORT_SECONDS = 0.1
_opened = ModelCache(64 * 2**20)


class Services(NamedTuple):
    """What only the server has. A worker reaches it with `Context.ask`."""

    registry: Registry
    ledgers: Ledgers


async def _model(services: Services, reference: str) -> tuple[PackedModel, Book | None]:
    stored = await services.registry.find(reference)
    return stored.packed, services.ledgers.books.get(stored.identity.name or "")


@dataclass
class Context:
    payload: Payload
    settings: Settings
    _server: Connection[Any, Any]
    _reported: float = 0.0

    def ask[T, *Given](self, call: Callable[[Services, *Given], Awaitable[T]], *given: *Given) -> T:
        """The result of `call` in the server."""
        self._server.send(("call", (call, given)))
        answer: T | StorageError = self._server.recv()
        if isinstance(answer, StorageError):
            raise answer
        return answer

    def packed(self, reference: str) -> PackedModel:
        return self.ask(_model, reference)[0]

    def stored(self, reference: str) -> tuple[StoredModel, Book | None]:
        """With its name's ledger. The server is asked each time, since only it knows either."""
        packed, book = self.ask(_model, reference)
        stored = _opened.get(str(packed.identity.model_id))
        if not stored or stored.packed != packed:
            _opened.keep(stored := StoredModel.of(packed))
        return stored, book

    def report(self, share_done: float) -> None:
        if (now := time.monotonic()) > self._reported + _REPORT_SECONDS:
            self._reported = now
            self._server.send(("progress", share_done))
