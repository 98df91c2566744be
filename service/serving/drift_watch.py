"""Live drift. Predictions are counted in memory, and the counts go to the store beside them."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count

from logitd.core.evaluation.drift import NO_BASELINE, drift_notices, drift_of, with_bins
from logitd.core.evaluation.slots import Seen
from logitd.service.messages.replies import LiveDrift
from logitd.service.storage.count_store import (
    BLOCK_ROWS,
    Batch,
    CountStore,
    Recorded,
    Traffic,
    today,
)
from logitd.service.storage.errors import StorageError
from logitd.service.storage.models import Counted, StoredModel

SAVE_SECONDS, EXPIRE_SECONDS = 1, 3_600
DEFAULT_DAYS = 7
# A batch holds the counts of so many columns, with a toll for each model. Others wait their turn.
_BATCH_COLUMNS, _COLUMNS_PER_MODEL = 10_000, 50


@dataclass(slots=True)
class _Unsaved:
    """A model's rows are counted together, which costs far less than one by one."""

    traffic: Traffic
    stored: StoredModel | None
    batches: list[Seen]
    rows: int = 0

    def count(self) -> None:
        if self.stored and (counted := self.stored.counted(self.batches)):
            self.traffic.add(counted.counts)
        self.stored, self.batches, self.rows = None, [], 0


class DriftWatch:
    """Used from the event loop alone. No prediction ever waits for it."""

    def __init__(self, store: CountStore) -> None:
        self._store, self._call = store, store.database.call
        #: By model, the one that has waited longest first.
        self._unsaved: dict[str, _Unsaved] = {}
        #: The store may have this one already, so it is sent again as it is.
        self._unconfirmed: Batch | None = None
        self._writer, self._numbers, self._saving = uuid.uuid4().hex, count(1), asyncio.Lock()

    def _entry(self, model_id: str, baseline: bytes) -> _Unsaved:
        entry = self._unsaved.get(model_id)
        return entry or self._unsaved.setdefault(model_id, _Unsaved(Traffic(baseline), None, []))

    def see(self, stored: StoredModel, seen: Seen) -> None:
        if stored.counter:
            entry = self._entry(str(stored.identity.model_id), stored.baseline)
            entry.stored = stored
            entry.batches.append(seen)
            entry.rows += len(seen.logits)
            if entry.rows >= BLOCK_ROWS:
                entry.count()

    def add(self, counted: Counted | None) -> None:
        if counted:
            entry = self._entry(counted.model_id, counted.baseline)
            entry.count()  # Those rows came first.
            entry.traffic.add(counted.counts)

    async def _next_batch(self, first: str) -> Batch | None:
        taken, room = {}, _BATCH_COLUMNS
        while self._unsaved and room > 0:
            key = first if first in self._unsaved else next(iter(self._unsaved))
            (entry := self._unsaved.pop(key)).count()
            taken[key], first = entry.traffic, ""
            room -= entry.traffic.width + _COLUMNS_PER_MODEL
            await asyncio.sleep(0)
            if next(iter(self._unsaved), None) in taken:
                break
        return Batch(self._writer, next(self._numbers), taken) if taken else None

    async def _confirm(self) -> None:
        if self._unconfirmed:
            await self._call("counts", self._store.add, self._unconfirmed)
            self._unconfirmed = None

    async def save(self, first: str = "") -> None:
        """One batch. While the store is down the counts wait, at one array per model and day."""
        async with self._saving:
            with suppress(StorageError):
                await self._confirm()
                self._unconfirmed = await self._next_batch(first)
                await self._confirm()

    async def save_if_quick(self, first: str = "") -> None:
        """A store that takes no writes must not hold up a read."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.save(first)), SAVE_SECONDS)

    async def save_all(self) -> None:
        """At the end, for as long as the store keeps up."""
        await self.save_if_quick()
        while self._unsaved and not self._unconfirmed:
            await self.save_if_quick()

    async def expire(self) -> None:
        with suppress(StorageError):
            await self._call("counts", self._store.forget_old)

    async def report(self, stored: StoredModel, days: int) -> LiveDrift:
        """From the start of the day in which the `days` begin. Other processes lag a little."""
        since, record = today() - days, stored.identity.record()
        first_day, key = str(date(1970, 1, 1) + timedelta(since)), str(record.model_id)
        if not stored.counter:
            return LiveDrift(
                **dict(record), rows=None, since=first_day, latest=None, warnings=[NO_BASELINE]
            )
        await self.save_if_quick(key)
        found = await self._call("read", self._store.read, [key], since)
        recorded = found.get(key, Recorded(stored.baseline, [], None))
        return await asyncio.to_thread(_live_drift, stored, recorded, first_day)


def _live_drift(stored: StoredModel, recorded: Recorded, first_day: str) -> LiveDrift:
    baseline, total, block = recorded.opened()
    whole, latest = drift_of(baseline, total), None if block is None else drift_of(baseline, block)
    warnings = list(drift_notices(whole, f"the {whole.rows:,} rows since {first_day}"))
    if latest and latest.what_moved() != whole.what_moved():
        warnings += drift_notices(latest, f"the latest {latest.rows:,} rows")
    detailed = with_bins(whole, baseline, total, stored.scorer.layout.inputs)
    record = dict(stored.identity.record())
    return LiveDrift(**record, **dict(detailed), since=first_day, latest=latest, warnings=warnings)
