"""Parquet on the server: streamed in bounded memory, and on a local Dask cluster."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pyarrow.parquet as pq
from dask import delayed
from dask_glm import algorithms
from distributed import Client, LocalCluster

from benchmarks import servers
from benchmarks.data import Data, correlated, size
from benchmarks.harness import Tunable, duration, header, on_best_settings, race, row
from logitd.core.arrays import Floats

_FILE_ROWS, _COLUMNS = 500_000, 20
_STREAMED_FILES = 40


def _fit(server: servers.Server, source: str) -> Any:
    reply = server.ask("/fit", json.dumps({"source": source, "target": "y"}).encode())
    assert reply["convergence"]["converged"]
    return reply


def _streamed(root: str) -> None:
    with servers.logitd(f"--data-root={root}") as server:
        began = time.perf_counter()
        peak = server.peak_memory(partial(_fit, server, "*.parquet"))
        spent = time.perf_counter() - began
    rows = size(_STREAMED_FILES * _FILE_ROWS)
    row(
        f"Streamed fit, {rows}×{_COLUMNS}: peak memory",
        f"{peak / 1e6:.0f} MB, in {duration(spent)}",
        "",
        "",
    )


def _read(path: Path) -> Floats:
    """With a column of ones, and the outcome last."""
    table = pq.read_table(path, use_threads=False)
    return np.column_stack([np.ones(len(table)), *(column.to_numpy() for column in table.columns)])


def _cluster(root: str, sample: Data) -> None:
    files = sorted(Path(root).glob("00*.parquet"))

    def dask_glm(solver: str, tolerance: float) -> Floats:
        shape = (_FILE_ROWS, _COLUMNS + 2)
        table = da.concatenate(
            [da.from_delayed(delayed(_read)(file), shape, float) for file in files]
        ).persist()
        found = np.asarray(
            getattr(algorithms, solver)(table[:, :-1], table[:, -1], tol=tolerance, max_iter=200)
        )
        return sample.logits(found[0], found[1:])

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
        servers.logitd(
            f"--data-root={root}", f"--dask-scheduler={cluster.scheduler_address}"
        ) as server,
    ):
        ours = partial(_fit, server, "00*.parquet")
        intercept, *slopes = ours()["coefficients"].values()
        solvers: dict[str, Tunable] = {
            f"dask-glm {name}": partial(dask_glm, name) for name in ("newton", "lbfgs")
        }
        title = (
            f"Fit on 2 Dask workers, {size(len(files) * _FILE_ROWS)}×{_COLUMNS}, reading included"
        )
        race(title, ours, on_best_settings(solvers, sample.logits(intercept, slopes)), 3)


def run() -> None:
    header()
    with tempfile.TemporaryDirectory() as root:
        for part in range(_STREAMED_FILES):
            frame = correlated(_FILE_ROWS, _COLUMNS, part=part).frame()
            frame.to_parquet(Path(root, f"{part:03}.parquet"), index=False)
        _streamed(root)
        _cluster(root, correlated(1_000, _COLUMNS))
