"""One transaction on a ledger, which keeps its totals and blocks in step with its decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from logitd.core.thresholds.sequential import PENDING, STATES
from logitd.service.storage.database import Database
from logitd.service.storage.errors import NoLedgerError
from logitd.service.storage.ledger.book import DAY, SIDES, Book, clock, terms_of
from logitd.service.storage.ledger.rows import AUDITED, AWAITED, Decision, marks, run
from logitd.service.storage.schema import CELLS, TOTALS, blocks, ledgers

# Small blocks let the detector see a change soon. They grow with the ledger, so that there are
# never many thousands to read.
_LEAST_CHECKS, _BLOCKS = 16, 1_500
# A block's outcomes are due once its last decision's are, so it spans only a little time.
_LONGEST_BLOCK, _SHORTEST_BLOCK, _BLOCKS_PER_WAIT = DAY // 4, 60_000, 20
_HEAD = "position, certificate, began_at, ended_at, negative_audit, positive_audit"


def no_ledger(name: str) -> NoLedgerError:
    return NoLedgerError(f"this name has no ledger: PUT /names/{name[:64]}/ledger starts one")


class Writer:
    def __init__(self, connection: sa.Connection, book: Book) -> None:
        self.connection, self.ledger = connection, book.id
        own = "WHERE id = ? AND secret = ? AND name IS NOT NULL", (book.id, book.secret)
        run(connection, f"UPDATE {ledgers.name} SET latest = latest {own[0]}", own[1])
        query = f"SELECT terms, latest, latest_at, block, checked FROM {ledgers.name} {own[0]}"
        if (row := run(connection, query, own[1]).first()) is None:
            raise no_ledger(book.name)
        #: As they are now, whatever this process last knew.
        self.terms = terms_of(bytes(row.terms))
        self.latest: int = row.latest
        self.now: int = max(clock(), row.latest_at)
        self.totals = Counter[str]()
        self._block: int | None = row.block
        self._certificate: str | None = None
        self._room, self._checked = 0, row.checked
        self._new_blocks: list[tuple[Any, ...]] = []
        self._extended: set[int] = set()
        self._cells: dict[int, list[int]] = defaultdict(lambda: [0] * len(CELLS))

    def count_new(self, certificate: str, label: int, state: int) -> int:
        """Counts the decision at `latest`, and gives its block."""
        if certificate != self._certificate:
            self._certificate, self._room = certificate, self._room_left(certificate)
        if self._room <= 0 or self._block is None:
            self._block, self._room = self.latest, self._block_size()
            ways = (getattr(self.terms.settings, side) for side in SIDES)
            audits = (way.audit if way.after_days is None else -1 for way in ways)
            self._new_blocks.append((self.latest, certificate, self.now, self.now, *audits))
        if state == PENDING:
            self._room -= 1
            self.totals["checked"] += 1
        self._extended.add(self._block)
        self._cells[self._block][len(STATES) * label + state] += 1
        return self._block

    def _block_size(self) -> int:
        return int(max(_LEAST_CHECKS, (self._checked + self.totals["checked"]) // _BLOCKS))

    def _room_left(self, certificate: str) -> int:
        checks = " + ".join(cell for cell in CELLS if not cell.endswith("unseen"))
        columns = f"certificate, began_at, {checks} AS checks"
        query = f"SELECT {columns} FROM {blocks.name} WHERE position = ?"
        if not (found := run(self.connection, query, (self._block or 0,)).first()):
            return 0
        waits = (wait // _BLOCKS_PER_WAIT for wait in map(self.terms.wait, (0, 2)) if wait)
        span = max(min([_LONGEST_BLOCK, *waits]), _SHORTEST_BLOCK)
        is_open = found.certificate == certificate and self.now < found.began_at + span
        return int(self._block_size() - found.checks) if is_open else 0

    def recount(self, decision: Decision, state: int | None) -> None:
        """From its present state to another, or to none."""
        if decision.block is not None:
            cells, first = self._cells[decision.block], len(STATES) * decision.label
            cells[first + decision.state] -= 1
            if state is None:
                self.totals["checked"] -= 1
            else:
                cells[first + state] += 1

    def retire(self, decision: Decision) -> bool:
        """No outcome will come for it now. Gives whether it stays counted all the same.

        One that was chosen stays, or replacing or erasing it would be a way to hide an error.
        Silence about one that is not yet due would otherwise pass for good news.
        """
        self.totals["waiting"] -= decision.queued_at is not None
        is_due = decision.made_at + self.terms.wait(decision.label) <= self.now
        chosen = decision.checked_by & (AUDITED | AWAITED * is_due)
        if not (stays := bool(chosen) or decision.sign is not None):
            self.recount(decision, None)
        return stays

    def finish(self) -> None:
        connection, cells = self.connection, self._cells
        if new := [(*head, *cells.pop(head[0])) for head in self._new_blocks]:
            columns = f"{_HEAD}, {', '.join(CELLS)}"
            run(
                connection,
                f"INSERT INTO {blocks.name} ({columns}) VALUES ({marks(len(new[0]))})",
                new,
            )
        if cells:
            sums = ", ".join(f"{cell} = {cell} + ?" for cell in CELLS)
            changes = [
                (*own, self.now if block in self._extended else None, block)
                for block, own in cells.items()
            ]
            ending = "ended_at = COALESCE(?, ended_at)"
            run(
                connection, f"UPDATE {blocks.name} SET {sums}, {ending} WHERE position = ?", changes
            )
        sums = ", ".join(f"{total} = {total} + ?" for total in TOTALS)
        run(
            connection,
            f"UPDATE {ledgers.name} SET {sums}, latest = ?, latest_at = ?, block = ? WHERE id = ?",
            (
                *(self.totals[each] for each in TOTALS),
                self.latest,
                self.now,
                self._block,
                self.ledger,
            ),
        )


@contextmanager
def writing(database: Database, book: Book) -> Iterator[Writer]:
    with database.transaction() as connection:
        yield (writer := Writer(connection, book))
        writer.finish()
