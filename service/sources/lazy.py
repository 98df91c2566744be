"""Parts that are not all in this process's memory. A change is applied anew in each pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from core.parts import Parts, add_up, in_threads
from core.table import Dataset
from service.sources.parquet import Piece

T = TypeVar("T")
U = TypeVar("U")
Changes = tuple[Callable[[Any], Any], ...]


@np.errstate(all="ignore")
def changed(part: Any, changes: Changes) -> Any:
    for change in changes:
        part = change(part)
    return part


def piece_total(parts: Iterable[Any], changes: Changes) -> Any:
    return add_up(changed(part, changes) for part in parts)


@dataclass(frozen=True)
class Streamed(Parts[T]):
    """Reads the files again for each pass, so memory holds only a batch for each thread."""

    pieces: list[Piece]
    read: Callable[[Piece], Iterable[Dataset]]
    changes: Changes = ()

    def total(self, work: Callable[[T], U]) -> U:
        def of_piece(piece: Piece) -> U:
            result: U = piece_total(self.read(piece), (*self.changes, work))
            return result

        # A few pieces at a time, so that the sums waiting to be added stay few.
        rounds = (self.pieces[i : i + 64] for i in range(0, len(self.pieces), 64))
        return add_up(result for pieces in rounds for result in in_threads(of_piece, pieces))

    def derive(self, change: Callable[[T], U]) -> Parts[U]:
        return Streamed(self.pieces, self.read, (*self.changes, change))
