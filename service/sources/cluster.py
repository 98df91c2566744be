"""Partitions that stay on a Dask cluster's workers. Only the work and its sums travel."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from distributed import Client, Future, KilledWorker

from logitd.core.data.partitions import Partitions, add_up
from logitd.core.data.table import Dataset
from logitd.service.refusals import refusal
from logitd.service.sources.parquet import Piece

_PATIENCE_SECONDS = 10
_LOOK_SECONDS = 1


@dataclass(frozen=True)
class _Failed:
    """An error as a task's result. Dask logs a raised one, with the cells that it may quote."""

    error: Exception


def _quietly[T, U](task: Callable[[T], U]) -> Callable[[T | _Failed], U | _Failed]:
    def run(given: T | _Failed) -> U | _Failed:
        if isinstance(given, _Failed):
            return given
        try:
            with np.errstate(all="ignore"):
                return task(given)
        except Exception as error:
            return _Failed(error)

    return run


@dataclass(frozen=True)
class Distributed[T](Partitions[T]):
    client: Client
    #: Each holds one piece's parts. Dask reads a piece again if its worker is lost.
    held: list[Future[Any]]
    patience: float

    def _map(self, task: Callable[[list[T]], Any]) -> list[Future[Any]]:
        return list(self.client.map(_quietly(task), self.held, pure=False))

    def total[U](self, work: Callable[[T], U]) -> U:
        sums = self._gather(self._map(lambda parts: add_up(map(work, parts))))
        for each in sums:
            if isinstance(each, _Failed):
                raise each.error
        return cast(U, add_up(sums))

    def _gather(self, futures: list[Future[Any]]) -> list[Any]:
        """With no worker left, Dask itself would wait for a new one without end."""

        async def while_there_are_workers() -> list[Any]:
            results = asyncio.ensure_future(self.client.gather(futures, asynchronous=True))
            try:
                while not (await asyncio.wait([results], timeout=_LOOK_SECONDS))[0]:
                    await asyncio.to_thread(self.client.wait_for_workers, 1, self.patience)
                return list(results.result())
            finally:
                results.cancel()

        return list(self.client.sync(while_there_are_workers))

    def derive[U](self, change: Callable[[T], U]) -> Partitions[U]:
        return Distributed(
            self.client, self._map(lambda parts: list(map(change, parts))), self.patience
        )


@contextmanager
def on_cluster(
    address: str,
    pieces: list[Piece],
    read: Callable[[Piece], Iterable[Dataset]],
    patience: float = _PATIENCE_SECONDS,
) -> Iterator[Partitions[Dataset]]:
    def load(piece: Piece) -> list[Dataset]:
        return list(read(piece))

    try:
        with Client(address, timeout=patience, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=patience)
            yield Distributed(client, client.map(_quietly(load), pieces, pure=False), patience)
    except (OSError, CancelledError, KilledWorker) as error:
        message = f"the Dask cluster was lost, or can't be reached ({type(error).__name__})"
        raise refusal(503, "cluster_unavailable", message, "body", "source") from None
