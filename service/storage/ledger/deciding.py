"""Store a prediction's rows as decisions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from logitd.core.data.rounding import both_precisions
from logitd.core.thresholds.sequential import PENDING, UNSEEN
from logitd.service.storage.database import Database
from logitd.service.storage.ledger.book import Book, Checking
from logitd.service.storage.ledger.rows import (
    AUDITED,
    AWAITED,
    NEW_FIELDS,
    UNDECIDED,
    Decision,
    marks,
    of_cases,
    run,
    update,
)
from logitd.service.storage.ledger.writer import Writer, writing
from logitd.service.storage.schema import decisions

_INSERT = (
    f"INSERT INTO {decisions.name} ({', '.join(Decision._fields[:NEW_FIELDS])}) "
    f"VALUES ({marks(NEW_FIELDS)})"
)
#: A row's id, values, probability and label; its draw, from 0 to 1; and its subject's hash.
type Entry = tuple[bytes, bytes, float | None, int, float, int | None]
#: The label that a row is to be given, and whether it was drawn for an audit.
type Ruling = tuple[int, bool]


class Entries(NamedTuple):
    version: int
    certificate: str | None
    rows: list[Entry]


def record(database: Database, book: Book, requests: Sequence[Entries]) -> list[list[Ruling]]:
    """Several requests share one commit."""
    with writing(database, book) as writer:
        cases = [row[0] for entries in requests for row in entries.rows]
        known = of_cases(writer.connection, book.id, cases, only_latest=True)
        clerk = _Clerk(writer, {each.case_id: each for each in known})
        rulings = list(map(clerk.rule_on, requests))
        if clerk.new:
            run(writer.connection, _INSERT, clerk.new)
        update(writer.connection, "replaced queued_at chance block", clerk.replaced)
        writer.totals["decisions"] += len(clerk.new)
    return rulings


def _way(checking: Checking) -> tuple[float, float, int]:
    """The share audited, the chance of being checked, and whether the outcome is awaited."""
    if checking.after_days is None:
        return checking.audit, checking.audit, 0
    return checking.audit, 1.0, AWAITED


class _Clerk:
    def __init__(self, writer: Writer, latest: dict[bytes, Any]) -> None:
        self._writer, self._latest, settings = writer, latest, writer.terms.settings
        self._ways = _way(settings.negative), (0.0, 1.0, 0), _way(settings.positive)
        #: Plain tuples, which take a third of the time that Decisions would.
        self.new: list[tuple[Any, ...]] = []
        self.replaced: list[tuple[Any, ...]] = []

    def rule_on(self, entries: Entries) -> list[Ruling]:
        closed = self._writer.terms.closed_labels(entries.certificate)
        return [self._ruling(entries, row, closed) for row in entries.rows]

    def _ruling(self, entries: Entries, row: Entry, closed: set[int]) -> Ruling:
        case, cells, probability, label, draw, subject = row
        writer, queued_at, lent_until = self._writer, self._writer.now, 0
        if found := self._latest.get(case):
            old = Decision(*found)
            if (
                old.version == entries.version
                and old.label not in closed
                and _same(old.cells, cells)
            ):
                return old.label, bool(old.checked_by & AUDITED)
            counted = (old.chance, old.block) if writer.retire(old) else (None, None)
            self.replaced.append((1, None, *counted, old.position))
            if old.queued_at is not None:
                queued_at, lent_until = old.queued_at, old.lent_until
        label = UNDECIDED if label in closed else label
        audit, chance, awaited = self._ways[label]
        is_queued = (is_audited := draw < audit) or label == UNDECIDED
        writer.latest += 1
        block = None
        if entries.certificate and (is_queued or awaited):
            block = writer.count_new(entries.certificate, label, PENDING)
        elif entries.certificate and not chance:
            writer.count_new(entries.certificate, label, UNSEEN)
        if is_queued:
            writer.totals["waiting"] += 1
        self._latest[case] = new = (
            *(writer.latest, writer.ledger, case, 0, entries.version, writer.now, probability),
            *(label, chance, AUDITED * is_audited | awaited, block, subject),
            *(queued_at if is_queued else None, lent_until, cells),
        )
        self.new.append(new)
        return label, is_audited


def _same(stored: bytes, sent: bytes) -> bool:
    if stored == sent:
        return True
    old, new = orjson.loads(stored), orjson.loads(sent)
    return bool(old.keys() == new.keys() and all(_alike(old[name], new[name]) for name in old))


def _alike(old: object, new: object) -> bool:
    """A row may come in single precision once, and as text the next time."""
    return old == new or (isinstance(old, float) and new in both_precisions(old))
