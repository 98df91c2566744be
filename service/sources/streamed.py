"""Partitions that are streamed from their files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from logitd.core.data.partitions import Partitions, add_up, in_threads
from logitd.service.sources.parquet import Piece


@dataclass(frozen=True)
class Streamed[T](Partitions[T]):
    """Reads the files again for each pass, so memory holds only a batch for each thread."""

    pieces: list[Piece]
    read: Callable[[Piece], Iterable[T]]

    def total[U](self, work: Callable[[T], U]) -> U:
        def of_piece(piece: Piece) -> U:
            return add_up(map(work, self.read(piece)))

        # A few pieces at a time, so that the sums waiting to be added stay few.
        rounds = (self.pieces[i : i + 64] for i in range(0, len(self.pieces), 64))
        return add_up(result for pieces in rounds for result in in_threads(of_piece, pieces))

    def derive[U](self, change: Callable[[T], U]) -> Partitions[U]:
        return Streamed(self.pieces, lambda piece: map(change, self.read(piece)))
