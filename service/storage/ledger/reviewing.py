"""Lend cases to people, and take their outcomes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from logitd.core.thresholds.sequential import NEGATIVE, PENDING, POSITIVE
from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoCaseError
from logitd.service.storage.ledger.book import Book
from logitd.service.storage.ledger.rows import Decision, of_cases, select, update
from logitd.service.storage.ledger.writer import Writer, writing

LENT_MINUTES = 15
#: A case's id; its outcome's sign, and its label as JSON; and the time by which it was decided.
type Outcome = tuple[bytes, int, bytes, int | None]
_FIELDS = "sign outcome outcome_at outcome_by queued_at"


def no_case() -> NoCaseError:
    return NoCaseError("the ledger has no decision with this id")


def lend(database: Database, book: Book, limit: int) -> list[Decision]:
    """The ledger's lock keeps any other replica from lending them too."""
    with writing(database, book) as writer:
        waiting = "ledger = ? AND queued_at IS NOT NULL AND lent_until <= ?"
        oldest = f"{waiting} ORDER BY queued_at, position LIMIT ?"
        found = select(writer.connection, oldest, book.id, writer.now, limit)
        until = writer.now + LENT_MINUTES * 60_000
        update(writer.connection, "lent_until", [(until, each.position) for each in found])
    return found


def add_outcomes(
    database: Database, book: Book, outcomes: Sequence[Outcome], by: str | None
) -> list[bytes]:
    """Gives the ids that have no decision. Of two outcomes for one decision, the later counts."""
    with writing(database, book) as writer:
        cases, is_timed = [each[0] for each in outcomes], any(each[3] for each in outcomes)
        histories: dict[bytes, list[Decision]] = defaultdict(list)
        for each in sorted(
            of_cases(writer.connection, book.id, cases, only_latest=not is_timed, with_cells=False)
        ):
            histories[each.case_id].append(each)
        unknown, settled = [], {}
        for case, sign, label, moment in outcomes:
            earlier = histories[case]
            if moment is not None:
                earlier = [each for each in earlier if each.made_at <= moment]
            if earlier:
                settled[earlier[-1].position] = earlier[-1], sign, label
            else:
                unknown.append(case)
        changes = [
            _settle(writer, *each, by) for each in settled.values() if each[0].outcome != each[2]
        ]
        update(writer.connection, _FIELDS, changes)
    return unknown


def _settle(
    writer: Writer, decision: Decision, sign: int, label: bytes, by: str | None
) -> tuple[Any, ...]:
    writer.recount(decision, POSITIVE if sign > 0 else NEGATIVE)
    writer.totals["outcomes"] += decision.sign is None
    writer.totals["waiting"] -= decision.queued_at is not None
    return sign, label, writer.now, by, None, decision.position


def take_back_outcome(database: Database, book: Book, case: bytes) -> None:
    """That of the case's latest decision which has one. It waits for a person again, if it did."""
    with writing(database, book) as writer:
        if not (history := of_cases(writer.connection, book.id, [case], only_latest=False)):
            raise no_case()
        if decision := max((each for each in history if each.sign is not None), default=None):
            waits = decision.needs_a_person and not decision.replaced
            writer.recount(decision, PENDING)
            writer.totals.update(outcomes=-1, waiting=int(waits))
            queued_at = decision.made_at if waits else None
            update(
                writer.connection, _FIELDS, [(None, None, None, None, queued_at, decision.position)]
            )
