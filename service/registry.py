"""The in-memory registry: a bounded cache that writes through to the store."""

import asyncio
from collections import OrderedDict
from contextlib import suppress

from pydantic import ValidationError

from core.model import Model
from service.errors import Refusal, log, log_fault, refusal
from service.records import Draft, Entry
from service.store import Store, unsaved_identity

_POLL_SECONDS = 0.25
# What a document takes once it is Python objects, for each of its bytes.
_GROWTH = 6


def _opened(document: bytes) -> Model:
    try:
        model = Model.model_validate_json(document)
    except ValidationError:
        message = "this server can't read the stored model: a later logitd may have written it"
        raise refusal(503, "unreadable_model", message, "model_id") from None
    _ = model.predictor  # Built here, off the event loop.
    return model


class Registry:
    """Used from the event loop alone, so it needs no lock around its own state."""

    def __init__(self, store: Store, capacity: int) -> None:
        self.store, self._capacity = store, capacity
        self.store_is_up = True
        #: By id, the least recently used first.
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self._size = 0
        #: The id that each bare name, and each name@version, was last seen to mean.
        self._aliases: dict[str, str] = {}
        self._revision = store.revision()
        self._refreshing = asyncio.Lock()

    async def find(self, reference: str) -> Entry:
        model_id = self._aliases.get(reference, reference)
        if model_id not in self._entries:
            return await self._load(reference)
        self._entries.move_to_end(model_id)
        return self._entries[model_id]

    async def _load(self, reference: str) -> Entry:
        revision = self._revision
        identity = await asyncio.to_thread(self.store.resolve, reference)
        model_id = str(identity.model_id)
        if not (entry := self._entries.get(model_id)):
            document = await asyncio.to_thread(self.store.document, model_id)
            model = await asyncio.to_thread(_opened, document)
            entry = Entry(identity, model, _GROWTH * len(document))
        # A change that came meanwhile may have outdated this answer, so it is not kept then.
        if revision == self._revision:
            self._keep(entry)
            if reference != model_id:
                self._aliases[reference] = model_id
        return entry

    async def add(self, draft: Draft) -> Entry:
        """Returns once the store has the model."""
        if not draft.save:
            return Entry(unsaved_identity(), draft.model, 0)
        identity = await asyncio.to_thread(self.store.save, draft)
        entry = Entry(identity, draft.model, _GROWTH * len(draft.document))
        self._keep(entry)
        if identity.name:
            # Known from now on, so that the name predicts even if the store goes down.
            await self.refresh(also=identity.name)
        return entry

    async def delete(self, reference: str) -> None:
        await asyncio.to_thread(self.store.delete, reference)
        await self.refresh()

    async def pin(self, name: str, version: int | None) -> None:
        await asyncio.to_thread(self.store.pin, name, version)
        await self.refresh()

    def _keep(self, entry: Entry) -> None:
        model_id, name = str(entry.identity.model_id), entry.identity.name
        self._forget(model_id)
        self._entries[model_id] = entry
        self._size += entry.size
        if name:
            self._aliases[f"{name}@{entry.identity.version}"] = model_id
        while self._size > self._capacity and len(self._entries) > 1:
            self._forget(next(iter(self._entries)))

    def _forget(self, model_id: str) -> None:
        if entry := self._entries.pop(model_id, None):
            self._size -= entry.size
            self._aliases.pop(f"{entry.identity.name}@{entry.identity.version}", None)

    async def refresh(self, also: str | None = None) -> None:
        """Catch up with every process's changes, and find out what the name `also` means."""
        async with self._refreshing:
            try:
                changes = await asyncio.to_thread(self.store.changes_since, self._revision)
            except Refusal as error:
                if self.store_is_up:
                    log.error(error.details[0].msg)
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
            with suppress(Refusal):
                await self._load(name)

    async def follow_changes(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.refresh()
            except Exception as error:
                log_fault(error)  # A replica that stopped following would go stale unseen.
