"""The in-memory registry: a bounded cache that writes through to the store."""

import asyncio
from collections import OrderedDict
from contextlib import suppress

import orjson

from logitd.core.errors import InputError
from logitd.core.model.document import Model
from logitd.core.model.migration import opened
from logitd.service.storage.errors import StorageError, UnreadableError
from logitd.service.storage.identity import unsaved_identity
from logitd.service.storage.models import NewModel, StoredModel
from logitd.service.storage.store import Store
from logitd.service.telemetry.logs import log, log_fault

_POLL_SECONDS = 0.25
# What a document takes once it is Python objects, for each of its bytes.
_GROWTH = 6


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
        self.store, self._capacity = store, capacity
        self.store_is_up = True
        #: By id, the least recently used first.
        self._entries: OrderedDict[str, StoredModel] = OrderedDict()
        self._size = 0
        #: The id that each bare name, and each name@version, was last seen to mean.
        self._aliases: dict[str, str] = {}
        self._revision = store.revision()
        self._refreshing = asyncio.Lock()

    async def find(self, reference: str) -> StoredModel:
        model_id = self._aliases.get(reference, reference)
        if model_id not in self._entries:
            return await self._load(reference)
        self._entries.move_to_end(model_id)
        return self._entries[model_id]

    async def _load(self, reference: str) -> StoredModel:
        revision = self._revision
        identity = await asyncio.to_thread(self.store.resolve, reference)
        model_id = str(identity.model_id)
        if not (stored := self._entries.get(model_id)):
            document = await asyncio.to_thread(self.store.document, model_id)
            model = await asyncio.to_thread(_opened, document)
            stored = StoredModel(identity, model, _GROWTH * len(document))
        # A change that came meanwhile may have outdated this answer, so it is not kept then.
        if revision == self._revision:
            self._keep(stored)
            if reference != model_id:
                self._aliases[reference] = model_id
        return stored

    async def add(self, new: NewModel) -> StoredModel:
        """Returns once the store has the model."""
        if not new.save:
            return StoredModel(unsaved_identity(), new.model, 0)
        identity = await asyncio.to_thread(self.store.save, new)
        stored = StoredModel(identity, new.model, _GROWTH * len(new.document))
        self._keep(stored)
        if identity.name:
            # Known from now on, so that the name predicts even if the store goes down.
            await self.refresh(also=identity.name)
        return stored

    async def delete(self, reference: str) -> None:
        await asyncio.to_thread(self.store.delete, reference)
        await self.refresh()

    async def pin(self, name: str, version: int | None) -> None:
        await asyncio.to_thread(self.store.pin, name, version)
        await self.refresh()

    def _keep(self, stored: StoredModel) -> None:
        model_id, name = str(stored.identity.model_id), stored.identity.name
        self._forget(model_id)
        self._entries[model_id] = stored
        self._size += stored.size
        if name:
            self._aliases[f"{name}@{stored.identity.version}"] = model_id
        while self._size > self._capacity and len(self._entries) > 1:
            self._forget(next(iter(self._entries)))

    def _forget(self, model_id: str) -> None:
        if stored := self._entries.pop(model_id, None):
            self._size -= stored.size
            self._aliases.pop(f"{stored.identity.name}@{stored.identity.version}", None)

    async def refresh(self, also: str | None = None) -> None:
        """Catch up with every process's changes, and find out what the name `also` means."""
        async with self._refreshing:
            try:
                changes = await asyncio.to_thread(self.store.changes_since, self._revision)
            except StorageError as error:
                if self.store_is_up:
                    log.error(str(error))
                self.store_is_up = False
                return
            self.store_is_up = True
            touched = {also} if also else set()
            for revision, name, deleted in changes:
                self._revision = revision
                self._forget(deleted or "")
                if name and self._aliases.pop(name, None):
                    touched.add(name)
        for name in touched:
            with suppress(StorageError):
                await self._load(name)

    async def follow_changes(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.refresh()
            except Exception as error:
                log_fault(error)  # A replica that stopped following would go stale unseen.
