"""Partitions that stay on a Dask cluster's workers. Only the work and its sums travel."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from distributed import Client, Future, KilledWorker

from logitd.core.data.partitions import Partitions, add_up
from logitd.core.data.table import Dataset
from logitd.service.refusals import refusal
from logitd.service.sources.parquet import Piece

T = TypeVar("T")
U = TypeVar("U")
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Distributed(Partitions[T]):
    client: Client
    #: Each holds one piece's parts. Dask reads a piece again if its worker is lost.
    held: list[Future[Any]]

    def _map(self, task: Callable[[list[T]], Any]) -> list[Future[Any]]:
        def quietly(parts: list[T]) -> Any:
            with np.errstate(all="ignore"):
                return task(parts)

        return list(self.client.map(quietly, self.held, pure=False))

    def total(self, work: Callable[[T], U]) -> U:
        sums: list[U] = self.client.gather(self._map(lambda parts: add_up(map(work, parts))))
        return add_up(sums)

    def derive(self, change: Callable[[T], U]) -> Partitions[U]:
        return self.condense(change, list)

    def condense(
        self, shrink: Callable[[T], U], regroup: Callable[[list[U]], list[U]]
    ) -> Partitions[U]:
        return Distributed(self.client, self._map(lambda parts: regroup(list(map(shrink, parts)))))


@contextmanager
def on_cluster(
    address: str, pieces: list[Piece], read: Callable[[Piece], Iterable[Dataset]]
) -> Iterator[Partitions[Dataset]]:
    try:
        with Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            yield Distributed(
                client, client.map(lambda piece: list(read(piece)), pieces, pure=False)
            )
    except (OSError, CancelledError, KilledWorker) as error:
        message = f"the Dask cluster was lost, or can't be reached ({type(error).__name__})"
        raise refusal(503, "cluster_unavailable", message, "body", "source") from None
