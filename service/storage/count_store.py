"""The counts of what each model has scored, added up over all processes. Every call blocks."""

import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from logitd.core.arrays import Floats
from logitd.core.evaluation.baseline import Baseline
from logitd.core.evaluation.slots import SLOTS, rows_in
from logitd.service.storage.database import Database
from logitd.service.storage.models import compressed
from logitd.service.storage.schema import baselines, day_counts, latest_counts, models, writers
from logitd.service.storage.store import IS_SERVED, lock_store

KEPT_DAYS = 90
#: So many rows show an outage plainly, and twice as many hold one whole block of it.
BLOCK_ROWS = 100
_COUNT = "<f8"


def today() -> int:
    return int(time.time() // 86_400)


def rolled(blocks: list[Floats], more: Floats) -> list[Floats]:
    """Keeps the latest full block of rows, and the one that is being filled after it."""
    if blocks and max(rows_in(blocks[-1]), rows_in(more)) < BLOCK_ROWS:
        blocks, more = blocks[:-1], blocks[-1] + more
    full = [each for each in blocks if rows_in(each) >= BLOCK_ROWS]
    return [more] if rows_in(more) >= BLOCK_ROWS else [*full, more]


@dataclass
class Traffic:
    """What one model has scored in this process."""

    #: Compressed JSON.
    baseline: bytes
    by_day: dict[int, Floats] = field(default_factory=dict)
    blocks: list[Floats] = field(default_factory=list)

    def add(self, counts: Floats) -> None:
        day = today()
        self.by_day[day] = self.by_day.get(day, 0) + counts
        self.blocks = rolled(self.blocks, counts)

    @property
    def width(self) -> int:
        return len(self.blocks[0])


class Batch(NamedTuple):
    """A writer numbers its batches, so that one which is sent twice is counted once."""

    writer: str
    number: int
    traffic: Mapping[str, Traffic]


class Recorded(NamedTuple):
    """What one model has scored in all processes, as the store holds it."""

    baseline: bytes
    days: list[bytes]
    latest: bytes | None

    def opened(self) -> tuple[Baseline, Floats, Floats | None]:
        """The baseline, the counts over all the days, and those of the latest rows."""
        baseline = Baseline.model_validate_json(zlib.decompress(self.baseline))
        width = len(baseline.distributions)
        total = sum((_unpacked(each, width)[0] for each in self.days), np.zeros((width, SLOTS)))
        return baseline, total, _unpacked(self.latest, width)[0] if self.latest else None


class InUse(NamedTuple):
    model_id: str
    name: str | None
    version: int | None
    is_served: bool | None
    #: Goes up whenever its counts change.
    saves: int


def _packed(counts: Floats | list[Floats]) -> bytes:
    return compressed(np.asarray(counts, _COUNT).tobytes())


def _unpacked(content: bytes, width: int) -> list[Floats]:
    return list(np.frombuffer(zlib.decompress(content), _COUNT).reshape(-1, width, SLOTS))


class CountStore:
    def __init__(self, database: Database) -> None:
        self.database, self._transaction = database, database.transaction

    def add(self, batch: Batch) -> None:
        """The counts of a model that has been deleted meanwhile are dropped."""
        with self._transaction() as connection:
            lock_store(connection)
            if _is_new(connection, batch):
                query = sa.select(models.c.model_id).where(models.c.model_id.in_(batch.traffic))
                if traffic := {key: batch.traffic[key] for key in connection.scalars(query)}:
                    _add_days(connection, traffic)
                    _add_blocks(connection, traffic)

    def forget_old(self) -> None:
        with self._transaction() as connection:
            lock_store(connection)
            for day in (day_counts.c.day, latest_counts.c.day, writers.c.day):
                connection.execute(day.table.delete().where(day < today() - KEPT_DAYS))
            counted = sa.select(latest_counts.c.model_id)
            connection.execute(baselines.delete().where(baselines.c.model_id.not_in(counted)))

    def read(self, model_ids: Sequence[str], since: int) -> dict[str, Recorded]:
        """Of those models that have scored rows since that day."""
        latest = (
            sa.select(baselines.c.model_id, baselines.c.baseline, latest_counts.c.counts)
            .join(latest_counts, latest_counts.c.model_id == baselines.c.model_id)
            .where(baselines.c.model_id.in_(model_ids), latest_counts.c.day >= since)
        )
        with self._transaction() as connection:
            found = {key: Recorded(base, [], own) for key, base, own in connection.execute(latest)}
            days = sa.select(day_counts.c.model_id, day_counts.c.counts).where(
                day_counts.c.model_id.in_(found), day_counts.c.day >= since
            )
            for key, counts in connection.execute(days):
                found[key].days.append(counts)
        return found

    def in_use(self, since: int) -> list[InUse]:
        """The models that have scored rows since that day: those in use last, named ones first."""
        query = (
            sa.select(
                models.c.model_id, models.c.name, models.c.version, IS_SERVED, latest_counts.c.saves
            )
            .join(latest_counts, latest_counts.c.model_id == models.c.model_id)
            .where(latest_counts.c.day >= since)
            .order_by(latest_counts.c.day.desc(), models.c.name.is_(None), models.c.position.desc())
        )
        with self._transaction() as connection:
            return [InUse(*row) for row in connection.execute(query)]


def _is_new(connection: sa.Connection, batch: Batch) -> bool:
    own = writers.c.writer == batch.writer
    if (connection.scalar(sa.select(writers.c.batch).where(own)) or 0) >= batch.number:
        return False
    connection.execute(writers.delete().where(own))
    connection.execute(
        writers.insert().values(writer=batch.writer, batch=batch.number, day=today())
    )
    return True


def _add_days(connection: sa.Connection, traffic: Mapping[str, Traffic]) -> None:
    for day in {day for each in traffic.values() for day in each.by_day}:
        totals = {key: each.by_day[day] for key, each in traffic.items() if day in each.by_day}
        own = (day_counts.c.day == day) & day_counts.c.model_id.in_(totals)
        query = sa.select(day_counts.c.model_id, day_counts.c.counts).where(own)
        for key, counts in connection.execute(query):
            totals[key] = totals[key] + _unpacked(counts, traffic[key].width)[0]
        connection.execute(day_counts.delete().where(own))
        rows = [{"model_id": key, "counts": _packed(counts)} for key, counts in totals.items()]
        connection.execute(day_counts.insert().values(day=day), rows)


def _add_blocks(connection: sa.Connection, traffic: Mapping[str, Traffic]) -> None:
    wanted = latest_counts.c.model_id.in_(traffic)
    stored = {row.model_id: row for row in connection.execute(latest_counts.select().where(wanted))}
    rows = []
    for key, own in traffic.items():
        if not (before := stored.get(key)):
            connection.execute(baselines.insert().values(model_id=key, baseline=own.baseline))
        blocks = reduce(rolled, own.blocks, _unpacked(before.counts, own.width) if before else [])
        saves = before.saves + 1 if before else 1
        rows.append(
            {"model_id": key, "day": max(own.by_day), "saves": saves, "counts": _packed(blocks)}
        )
    connection.execute(latest_counts.delete().where(wanted))
    connection.execute(latest_counts.insert(), rows)
