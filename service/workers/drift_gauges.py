"""Drift as Prometheus gauges. They come from the store, so every replica gives the same.

A model's lines are kept as text, and are worked out again only when its counts have changed.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from prometheus_client.core import GaugeMetricFamily

from logitd.core.evaluation.drift import shifts_of
from logitd.core.evaluation.slots import rows_in
from logitd.service.refusals import Refusal
from logitd.service.serving.drift_watch import DEFAULT_DAYS
from logitd.service.storage.count_store import CountStore, InUse, Recorded, today
from logitd.service.storage.errors import StorageError
from logitd.service.storage.shared_work import SharedWork
from logitd.service.telemetry.metrics import gauge, text_of
from logitd.service.workers.pool import Pool

_MODEL = ["name", "version", "model_id"]
_OF_MODELS = {
    "alarm": "1 if the score or a column has moved",
    "rows": "Rows scored in the last days",
    "score_psi": "The score's PSI over those rows",
}
_OF_COLUMNS = {
    "psi": "A column's PSI over those rows",
    "moved": "1 if a column has moved, over those rows or the latest",
}
# A wide model would otherwise have thousands of series, and many models a million.
_MOST_COLUMNS, _MODELS_WITH_COLUMNS, _MOST_UNSERVED = 30, 100, 1_000
_MODELS_AT_ONCE = 50
# So little stored text is a few milliseconds of work, and not worth a worker.
_SMALL_BYTES = 2**16
_CURRENT_SECONDS = 60


class _Reading(NamedTuple):
    #: Its `saves`, and the first day counted.
    stamp: tuple[int, int]
    has_alarm: bool
    #: By gauge.
    lines: dict[str, bytes]


def _gauge(name: str, meaning: str, value: float | None = None) -> GaugeMetricFamily:
    return gauge(f"drift_{name}", meaning, value)


def _reading(model: InUse, recorded: Recorded, since: int) -> _Reading:
    baseline, total, latest = recorded.opened()
    psi, _, moved = shifts_of(baseline, total)
    moved |= latest is not None and shifts_of(baseline, latest)[2]
    labels = dict(
        zip(_MODEL, (model.name or "", str(model.version or ""), model.model_id), strict=True)
    )
    samples: list[tuple[str, dict[str, str], Any]] = [
        ("alarm", labels, moved.any()),
        ("rows", labels, rows_in(total)),
    ]
    samples += [("score_psi", labels, psi[-1])] if np.isfinite(psi[-1]) else []
    psi = np.nan_to_num(psi)
    for at in np.lexsort((-psi[:-1], ~moved[:-1]))[:_MOST_COLUMNS]:
        own = labels | {"column": baseline.columns[at].bins.column}
        samples += [("psi", own, psi[at]), ("moved", own, moved[at])]
    gauges = {name: _gauge(name, "") for name in _OF_MODELS | _OF_COLUMNS}
    for name, own, value in samples:
        gauges[name].add_sample(gauges[name].name, own, float(value))
    # The first two lines describe the gauge, and are written once for all models.
    lines = {name: text_of(own).split(b"\n", 2)[2] for name, own in gauges.items()}
    return _Reading((model.saves, since), bool(moved.any()), lines)


def _readings(_: object, found: Mapping[InUse, Recorded], since: int) -> dict[str, _Reading]:
    return {model.model_id: _reading(model, recorded, since) for model, recorded in found.items()}


class DriftGauges:
    def __init__(self, store: CountStore, pool: Pool) -> None:
        self._store, self._pool, self._call = store, pool, store.database.call
        self._readings: dict[str, _Reading] = {}
        self._refreshes: SharedWork[None] = SharedWork()
        self._omitted, self._current_until = 0, 0.0

    async def refresh(self) -> None:
        """It goes on if the scrape stops waiting, and then serves the next one."""
        await self._refreshes.result("all", self._refresh)

    async def _refresh(self) -> None:
        since, current_until = today() - DEFAULT_DAYS, 0.0
        with suppress(StorageError, Refusal):
            models = self._chosen(await self._call("read", self._store.in_use, since))
            known = self._readings
            stale = [
                each
                for each in models
                if each.model_id not in known or known[each.model_id].stamp != (each.saves, since)
            ]
            for start in range(0, len(stale), _MODELS_AT_ONCE):
                known.update(await self._read(stale[start : start + _MODELS_AT_ONCE], since))
            ids = (each.model_id for each in models)
            self._readings = {key: known[key] for key in ids if key in known}
            current_until = time.monotonic() + _CURRENT_SECONDS
        self._current_until = current_until

    def _chosen(self, in_use: list[InUse]) -> list[InUse]:
        others = [each for each in in_use if not each.is_served]
        self._omitted = len(others[_MOST_UNSERVED:])
        return [each for each in in_use if each.is_served] + others[:_MOST_UNSERVED]

    async def _read(self, models: list[InUse], since: int) -> dict[str, _Reading]:
        found = await self._call(
            "read", self._store.read, [each.model_id for each in models], since
        )
        recorded = {each: found[each.model_id] for each in models if each.model_id in found}
        task = partial(_readings, found=recorded, since=since)
        is_small = sum(len(each.baseline) for each in found.values()) < _SMALL_BYTES
        return await (asyncio.to_thread(task, None) if is_small else self._pool.submit(task))

    def text(self, *, store_is_up: bool) -> bytes:
        """The last known readings, so that no alarm clears because the store is down."""
        is_up = store_is_up and time.monotonic() < self._current_until
        pieces = [
            text_of(
                _gauge("up", "1 if the drift series are current", is_up),
                _gauge("omitted", "Models in use that have no series", self._omitted),
            )
        ]
        every = list(self._readings.values())
        detailed = [
            each for at, each in enumerate(every) if each.has_alarm or at < _MODELS_WITH_COLUMNS
        ]
        for gauges, readings in ((_OF_MODELS, every), (_OF_COLUMNS, detailed)):
            for name, meaning in gauges.items():
                pieces += [text_of(_gauge(name, meaning)), *(each.lines[name] for each in readings)]
        return b"".join(pieces)
