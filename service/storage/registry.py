"""The in-memory registry: a bounded cache that writes through to the store."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from logitd.service.storage.cache import ModelCache
from logitd.service.storage.database import Lane
from logitd.service.storage.errors import (
    NoModelError,
    StorageError,
    UnavailableError,
    UnreadableError,
)
from logitd.service.storage.health import StoreHealth
from logitd.service.storage.identity import Identity, unsaved_identity
from logitd.service.storage.models import (
    NewModel,
    PackedModel,
    StoredModel,
    compressed,
    model_reply,
)
from logitd.service.storage.shared_work import SharedWork
from logitd.service.storage.store import KEPT_CHANGES, Change, Store
from logitd.service.telemetry.logs import caller, log, log_change
from logitd.service.telemetry.watching import repeat

_POLL_SECONDS = 0.25
# A replica that has heard from the store within this time counts as up to date.
_FRESH_SECONDS = 2
_PRELOADED_SHARE = 0.9
_PROBE_SECONDS = 1
# A disk that had no room for a model may have some for a few bytes, so recovery must show more.
_PROBE_BYTES, _RECOVERY_BYTES = 16, 2**18


def _loaded(identity: Identity, document: bytes) -> StoredModel:
    return StoredModel.of(PackedModel(identity, compressed(document)))


class Registry:
    """Used from the event loop alone, so it needs no lock around its own state."""

    def __init__(self, store: Store, capacity: int, max_stale_seconds: float) -> None:
        self.store, self._call = store, store.database.call
        self.cache, self.health = ModelCache(capacity), StoreHealth()
        # Opening holds the GIL, so more threads would only make predictions wait longer for it.
        self._opener = ThreadPoolExecutor(1, "open")
        self._loads: SharedWork[StoredModel] = SharedWork()
        self._exports: SharedWork[bytes] = SharedWork()
        self._drawings: SharedWork[bytes] = SharedWork()
        self._revision, self._heard_at = store.revision(), time.monotonic()
        # A model can be deleted between being saved and being opened.
        self._deleted: deque[str] = deque(maxlen=KEPT_CHANGES)
        self._max_stale_seconds = max_stale_seconds
        #: Each is told the store's revision, whenever that has been read.
        self.followers: list[Callable[[int, Lane], Awaitable[None]]] = []

    def stale_seconds(self) -> int:
        """How long this replica has known nothing of the others' changes. 0 if it is up to date."""
        seconds = time.monotonic() - self._heard_at
        return int(seconds) if seconds > _FRESH_SECONDS else 0

    def check_fresh(self) -> None:
        if (seconds := self.stale_seconds()) > self._max_stale_seconds:
            raise UnavailableError(
                f"this server has not heard from the model store for {seconds:,} seconds "
                "(max_stale_seconds), so its models may have been replaced or deleted"
            )

    def held(self, reference: str) -> StoredModel | None:
        """None if it must be fetched."""
        self.check_fresh()
        return self.cache.get(reference)

    async def read[T](self, work: Callable[..., T], *arguments: object) -> T:
        """The result of one of the store's methods."""
        return await self._call("read", work, *arguments)

    async def _write[T](self, work: Callable[..., T], *arguments: object) -> T:
        with self.health.judged_by("writes"):
            return await self._call("write", work, *arguments)

    async def find(self, reference: str) -> StoredModel:
        return self.held(reference) or await self._load(reference)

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
        return await self._opened(identity, document)

    async def _opened(self, identity: Identity, document: bytes) -> StoredModel:
        return await asyncio.get_running_loop().run_in_executor(
            self._opener, _loaded, identity, document
        )

    async def load_served(self, served: list[Identity]) -> None:
        """The versions that names serve, for as long as the cache has room."""
        for identity in served:
            if self.cache.size > _PRELOADED_SHARE * self.cache.capacity:
                return
            try:
                with suppress(NoModelError):
                    await self._load(str(identity.name))
            except UnreadableError as error:
                log.error("%s@%s: %s", identity.name, identity.version, error)

    async def drawn(
        self, reference: str, what: str, draw: Callable[[PackedModel], Awaitable[bytes]]
    ) -> bytes:
        """A model never changes, so each of its reports is drawn once."""
        stored = await self.find(reference)

        async def drawn_and_kept() -> bytes:
            content = await draw(stored.packed)
            self.cache.keep_drawn(stored, what, content)
            return content

        key = f"{stored.identity.model_id}/{what}"
        return stored.drawn.get(what) or await self._drawings.result(key, drawn_and_kept)

    async def export(self, reference: str) -> bytes:
        model_id = str((await self.read(self.store.resolve, reference)).model_id)
        return await self._exports.result(
            model_id, partial(self._call, "export", self.store.document, model_id)
        )

    async def add(self, new: NewModel, model_id: str) -> bytes:
        """The reply, once the store has the model, or the one that had its id before."""
        if not new.save:
            return model_reply(unsaved_identity(caller.get()), new.summary)
        if not (saved := await self._write(self.store.save, new, model_id, caller.get())):
            stored = await self.find(model_id)
            await self.refresh(also=stored.identity.name)
            return stored.reply()
        identity, new = saved
        with suppress(ValueError):  # A retry key gives a deleted model's id to its successor.
            self._deleted.remove(model_id)
        log_change("revised" if new.revises else "saved", **identity.record().model_dump())
        stored = await self._loads.result(model_id, partial(self._opened, identity, new.document))
        if model_id not in self._deleted:
            self.cache.keep(stored)
        if identity.name:
            # Known from now on, so that the name predicts even if the store goes down.
            await self.refresh(also=identity.name)
        return model_reply(identity, new.summary)

    async def delete(self, reference: str) -> None:
        deleted = await self._write(self.store.delete, reference)
        log_change("deleted", **deleted.record().model_dump())
        await self.refresh()

    async def pin(self, name: str, version: int | None) -> None:
        await self._write(self.store.pin, name, version, caller.get())
        log_change("unpinned" if version is None else "pinned", name=name, version=version)
        await self.refresh()

    async def refresh(self, also: str | None = None, lane: Lane = "read") -> None:
        """Catch up with every process's changes, and find out what the name `also` means."""
        with suppress(StorageError):
            asked_at = time.monotonic()
            with self.health.judged_by("reads"):
                latest, changes = await self._call(lane, self.store.changes_since, self._revision)
            self._heard_at = max(self._heard_at, asked_at)
            if changes is None:
                self._revision = latest
                self.cache.clear()
            for name in self._apply(changes or []) | ({also} if also else set()):
                with suppress(NoModelError, UnreadableError):
                    await self._load(name)
            for follow in self.followers:
                await follow(latest, lane)

    def _apply(self, changes: list[Change]) -> set[str]:
        """Gives the names in use whose meaning may have changed."""
        touched = set()
        for revision, name, deleted in changes:
            if revision <= self._revision:  # Another refresh came first.
                continue
            self._revision = revision
            if deleted:
                self.cache.forget(deleted)
                self._deleted.append(deleted)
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
