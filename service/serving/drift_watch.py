"""Live drift. Predictions are counted in memory, and the counts go to the store beside them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from logitd.core.data.provenance import ModelRecord
from logitd.core.evaluation.drift import NO_BASELINE, Drift, drift_notices, drift_of, with_bins
from logitd.core.evaluation.slots import Seen
from logitd.core.features.inputs import Inputs
from logitd.service.messages.replies import LiveDrift
from logitd.service.storage.count_store import BLOCK_ROWS, CountStore, Traffic, today
from logitd.service.storage.errors import StorageError
from logitd.service.storage.models import Counted, StoredModel

SAVE_SECONDS, EXPIRE_SECONDS = 1, 3_600
DEFAULT_DAYS = 7
# Each model with a series costs a scrape some milliseconds.
_MOST_GAUGED = 100


@dataclass(slots=True)
class _Waiting:
    """A model's rows that will be counted together, which costs far less than one by one."""

    stored: StoredModel
    batches: list[Seen]
    rows: int = 0


class DriftWatch:
    """Used from the event loop alone. No prediction ever waits for it."""

    def __init__(self, store: CountStore) -> None:
        self._store, self._call = store, store.database.call
        self._waiting: dict[str | None, _Waiting] = {}
        self._unsaved: dict[str, Traffic] = {}
        self._saving = asyncio.Lock()

    def see(self, stored: StoredModel, seen: Seen) -> None:
        key = stored.identity.model_id
        waiting = self._waiting.get(key) or self._waiting.setdefault(key, _Waiting(stored, []))
        waiting.batches.append(seen)
        waiting.rows += len(seen.logits)
        if waiting.rows >= BLOCK_ROWS:
            self._count(key)

    def _count(self, key: str | None) -> None:
        waiting = self._waiting.pop(key)
        self.add(waiting.stored.counted(waiting.batches))

    def add(self, counted: Counted | None) -> None:
        if counted:
            if counted.model_id in self._waiting:  # Those rows came first.
                self._count(counted.model_id)
            later = Traffic(counted.baseline, {today(): counted.counts}, [counted.counts])
            self._unsaved.setdefault(counted.model_id, Traffic(counted.baseline)).add(later)

    async def save(self) -> None:
        """While the store is down the counts wait here, at one array for each model and day."""
        async with self._saving:
            for key in list(self._waiting):
                if key in self._waiting:
                    self._count(key)
                    await asyncio.sleep(0)
            taken, self._unsaved = self._unsaved, {}
            try:
                if taken:
                    await self._call("counts", self._store.add, taken)
            except StorageError:
                for key, later in self._unsaved.items():
                    taken.setdefault(key, Traffic(later.baseline)).add(later)
                self._unsaved = taken

    async def save_if_quick(self) -> None:
        """A store that takes no writes must not hold up a read."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.save()), SAVE_SECONDS)

    async def expire(self) -> None:
        with suppress(StorageError):
            await self._call("counts", self._store.forget_old)

    async def report(self, stored: StoredModel, days: int) -> LiveDrift:
        """From the start of the day in which the `days` begin. Other processes lag by a second."""
        since, record, baseline = (
            today() - days,
            stored.identity.record(),
            stored.model.report.baseline,
        )
        first_day = str(date(1970, 1, 1) + timedelta(since))
        if baseline is None:
            return LiveDrift(
                **dict(record), rows=None, since=first_day, latest=None, warnings=[NO_BASELINE]
            )
        await self.save_if_quick()
        traffic = await self._call("read", self._store.read, record.model_id, baseline, since)
        return await asyncio.to_thread(
            _live_drift, record, traffic, first_day, stored.model.scoring.layout.inputs
        )

    async def gauged(self) -> list[tuple[ModelRecord, Drift, Drift | None]]:
        """For the metrics: the drift of each model in use, over the default days and lately."""
        await self.save_if_quick()
        found = await self._call("read", self._store.in_use, today() - DEFAULT_DAYS, _MOST_GAUGED)
        return await asyncio.to_thread(
            lambda: [(record, *_drifts(traffic)) for record, traffic in found]
        )


def _drifts(traffic: Traffic) -> tuple[Drift, Drift | None]:
    latest = drift_of(traffic.baseline, traffic.blocks[0]) if traffic.blocks else None
    return drift_of(traffic.baseline, traffic.total()), latest


def _live_drift(record: ModelRecord, traffic: Traffic, first_day: str, inputs: Inputs) -> LiveDrift:
    whole, latest = _drifts(traffic)
    warnings = list(drift_notices(whole, f"the {whole.rows:,} rows since {first_day}"))
    if latest and latest.what_moved() != whole.what_moved():
        warnings += drift_notices(latest, f"the latest {latest.rows:,} rows")
    detailed = with_bins(whole, traffic.baseline, traffic.total(), inputs)
    return LiveDrift(
        **dict(record), **dict(detailed), since=first_day, latest=latest, warnings=warnings
    )
