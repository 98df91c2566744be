"""The in-memory registry: a bounded cache that writes through to the store."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import orjson

from logitd.core.errors import InputError
from logitd.core.model.document import Model
from logitd.core.model.migration import opened
from logitd.service.storage.cache import ModelCache
from logitd.service.storage.database import Lane
from logitd.service.storage.errors import NoModelError, StorageError, UnreadableError
from logitd.service.storage.health import StoreHealth
from logitd.service.storage.identity import Identity, unsaved_identity
from logitd.service.storage.models import NewModel, StoredModel
from logitd.service.storage.shared_work import SharedWork
from logitd.service.storage.store import Store
from logitd.service.telemetry.watching import repeat

_POLL_SECONDS = 0.25
# What a document takes once it is Python objects, for each of its bytes.
_GROWTH = 6
_PROBE_SECONDS = 1
# A disk that had no room for a model may have some for a few bytes, so recovery must show more.
_PROBE_BYTES, _RECOVERY_BYTES = 16, 2**18
T = TypeVar("T")


def _opened(document: bytes) -> Model:
    try:
        model = opened(orjson.loads(document))
    except (ValueError, InputError):
        message = "this server can't read the stored model: a later logitd may have written it"
        raise UnreadableError(message) from None
    _ = model.scoring.predictor  # Built here, off the event loop.
    return model


class Registry:
    """Used from the event loop alone, so it needs no lock around its own state."""

    def __init__(self, store: Store, capacity: int) -> None:
        self.store, self._call = store, store.database.call
        self.cache, self.health = ModelCache(capacity), StoreHealth()
        self._loads: SharedWork[StoredModel] = SharedWork()
        self._exports: SharedWork[bytes] = SharedWork()
        self._revision = store.revision()

    async def read(self, work: Callable[..., T], *arguments: object) -> T:
        """The result of one of the store's methods."""
        return await self._call("read", work, *arguments)

    async def _write(self, work: Callable[..., T], *arguments: object) -> T:
        with self.health.judged_by("writes"):
            return await self._call("write", work, *arguments)

    async def find(self, reference: str) -> StoredModel:
        return self.cache.get(reference) or await self._load(reference)

    async def _load(self, reference: str) -> StoredModel:
        revision = self._revision
        identity = await self.read(self.store.resolve, reference)
        model_id = str(identity.model_id)
        stored = self.cache.get(model_id) or await self._loads.result(
            model_id, partial(self._open, identity)
        )
        # A change that came meanwhile may have outdated this answer, so it is not kept then.
        if revision == self._revision:
            self.cache.keep(stored)
            if reference != model_id:
                self.cache.aliases[reference] = model_id
        return stored

    async def _open(self, identity: Identity) -> StoredModel:
        document = await self.read(self.store.document, identity.model_id)
        model = await asyncio.to_thread(_opened, document)
        return StoredModel(identity, model, _GROWTH * len(document))

    async def export(self, reference: str) -> bytes:
        model_id = str((await self.read(self.store.resolve, reference)).model_id)
        return await self._exports.result(
            model_id, partial(self._call, "export", self.store.document, model_id)
        )

    async def add(self, new: NewModel) -> StoredModel:
        """Returns once the store has the model, or the one that had its id before."""
        if not new.save:
            return StoredModel(unsaved_identity(), new.model, 0)
        if saved := await self._write(self.store.save, new):
            stored = StoredModel(*saved, _GROWTH * len(new.document))
            self.cache.keep(stored)
        else:
            stored = await self.find(str(new.model_id))
        if stored.identity.name:
            # Known from now on, so that the name predicts even if the store goes down.
            await self.refresh(also=stored.identity.name)
        return stored

    async def delete(self, reference: str) -> None:
        await self._write(self.store.delete, reference)
        await self.refresh()

    async def pin(self, name: str, version: int | None) -> None:
        await self._write(self.store.pin, name, version)
        await self.refresh()

    async def refresh(self, also: str | None = None, lane: Lane = "read") -> None:
        """Catch up with every process's changes, and find out what the name `also` means."""
        with suppress(StorageError):
            with self.health.judged_by("reads"):
                changes = await self._call(lane, self.store.changes_since, self._revision)
            for name in self._apply(changes) | ({also} if also else set()):
                with suppress(NoModelError, UnreadableError):
                    await self._load(name)

    def _apply(self, changes: list[tuple[int, str | None, str | None]]) -> set[str]:
        """Gives the names in use whose meaning may have changed."""
        touched = set()
        for revision, name, deleted in changes:
            if revision <= self._revision:  # Another refresh came first.
                continue
            if revision > self._revision + 1:  # Those between were pruned, or a backup restored.
                self.cache.clear()
            self._revision = revision
            self.cache.forget(deleted or "")
            if name and self.cache.aliases.pop(name, None):
                touched.add(name)
        return touched

    async def _probe(self) -> None:
        may_be_full = "writes" in self.health.failing and not self.store.database.in_memory
        size = _RECOVERY_BYTES if may_be_full else _PROBE_BYTES
        with suppress(StorageError), self.health.judged_by("writes"):
            await self._call("watch", self.store.try_writing, size)

    async def watch_store(self) -> None:
        """Follow the changes, and keep finding out whether a model could be saved."""
        await asyncio.gather(
            repeat(partial(self.refresh, lane="watch"), _POLL_SECONDS),
            repeat(self._probe, _PROBE_SECONDS),
        )
