"""The counts of what each model has scored, added up over all processes. Every call blocks."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import sqlalchemy as sa

from logitd.core.arrays import Floats
from logitd.core.data.provenance import ModelRecord
from logitd.core.evaluation.baseline import Baseline
from logitd.core.evaluation.slots import SLOTS, rows_in
from logitd.service.storage.database import Database
from logitd.service.storage.schema import daily_counts, models, watches
from logitd.service.storage.store import lock_store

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
    """What one model has scored."""

    baseline: Baseline
    by_day: dict[int, Floats] = field(default_factory=dict)
    blocks: list[Floats] = field(default_factory=list)

    def add(self, later: "Traffic") -> None:
        for day, counts in later.by_day.items():
            self.by_day[day] = self.by_day.get(day, 0) + counts
        self.blocks = reduce(rolled, later.blocks, self.blocks)

    def total(self) -> Floats:
        return sum(self.by_day.values(), np.zeros((len(self.baseline.columns) + 1, SLOTS)))


def _packed(counts: Floats | list[Floats]) -> bytes:
    return np.asarray(counts, _COUNT).tobytes()


def _unpacked(content: bytes, baseline: Baseline) -> list[Floats]:
    return list(np.frombuffer(content, _COUNT).reshape(-1, len(baseline.columns) + 1, SLOTS))


class CountStore:
    def __init__(self, database: Database) -> None:
        self.database, self._transaction = database, database.transaction

    def add(self, traffic: Mapping[str, Traffic]) -> None:
        """The counts of a model that has been deleted meanwhile are dropped."""
        with self._transaction() as connection:
            lock_store(connection)
            query = (
                sa.select(models.c.model_id, watches.c.latest)
                .outerjoin(watches, watches.c.model_id == models.c.model_id)
                .where(models.c.model_id.in_(traffic))
            )
            latest = dict(connection.execute(query).all())
            _add_days(connection, {model_id: traffic[model_id] for model_id in latest})
            _add_blocks(connection, traffic, latest)

    def forget_old(self) -> None:
        with self._transaction() as connection:
            lock_store(connection)
            for day in (daily_counts.c.day, watches.c.last_day):
                connection.execute(day.table.delete().where(day < today() - KEPT_DAYS))

    def read(self, model_id: str, baseline: Baseline, since: int) -> Traffic:
        with self._transaction() as connection:
            return _traffic(connection, model_id, baseline, since)

    def in_use(self, since: int, most: int) -> list[tuple[ModelRecord, Traffic]]:
        """The models that have scored rows since that day: those in use last, named ones first."""
        query = (
            sa.select(models.c.model_id, models.c.name, models.c.version, watches.c.baseline)
            .join(watches, watches.c.model_id == models.c.model_id)
            .where(watches.c.last_day >= since)
            .order_by(watches.c.last_day.desc(), models.c.name.is_(None), models.c.position.desc())
        )
        with self._transaction() as connection:
            return [
                (
                    ModelRecord(model_id=model_id, name=name, version=version),
                    _traffic(connection, model_id, Baseline.model_validate_json(baseline), since),
                )
                for model_id, name, version, baseline in connection.execute(query.limit(most)).all()
            ]


def _traffic(connection: sa.Connection, model_id: str, baseline: Baseline, since: int) -> Traffic:
    days = sa.select(daily_counts.c.day, daily_counts.c.counts).where(
        daily_counts.c.model_id == model_id, daily_counts.c.day >= since
    )
    latest = sa.select(watches.c.latest).where(
        watches.c.model_id == model_id, watches.c.last_day >= since
    )
    return Traffic(
        baseline,
        {day: _unpacked(counts, baseline)[0] for day, counts in connection.execute(days)},
        _unpacked(connection.scalar(latest) or b"", baseline),
    )


def _add_days(connection: sa.Connection, traffic: Mapping[str, Traffic]) -> None:
    for day in {day for each in traffic.values() for day in each.by_day}:
        totals = {key: each.by_day[day] for key, each in traffic.items() if day in each.by_day}
        own = (daily_counts.c.day == day) & daily_counts.c.model_id.in_(totals)
        for key, counts in connection.execute(
            sa.select(daily_counts.c.model_id, daily_counts.c.counts).where(own)
        ):
            totals[key] = totals[key] + _unpacked(counts, traffic[key].baseline)[0]
        connection.execute(daily_counts.delete().where(own))
        connection.execute(
            daily_counts.insert(),
            [
                {"model_id": key, "day": day, "counts": _packed(counts)}
                for key, counts in totals.items()
            ],
        )


def _add_blocks(
    connection: sa.Connection, traffic: Mapping[str, Traffic], latest: Mapping[str, bytes | None]
) -> None:
    new, changed = [], []
    for key, stored in latest.items():
        own = traffic[key]
        blocks = reduce(rolled, own.blocks, _unpacked(stored or b"", own.baseline))
        row = {"last_day": max(own.by_day), "latest": _packed(blocks)}
        if stored is None:
            new.append(row | {"model_id": key, "baseline": own.baseline.model_dump_json().encode()})
        else:
            changed.append(row | {"key": key})
    update = watches.update().where(watches.c.model_id == sa.bindparam("key"))
    for statement, rows in ((watches.insert(), new), (update, changed)):
        if rows:
            connection.execute(statement, rows)
