"""/fit and /cv over HTTP, upload included."""

import io
from functools import partial
from typing import Any

import orjson
import pandas as pd

from benchmarks import peers, servers
from benchmarks.data import Data, arrow_stream, categorical, correlated
from benchmarks.harness import agree, header, on_best_settings, race, row
from logitd.core.arrays import Floats
from logitd.readers.formats import ARROW


def _logits(data: Data, reply: Any) -> Floats:
    intercept, *slopes = reply["coefficients"].values() if isinstance(reply, dict) else reply
    return data.logits(intercept, slopes)


def _json(ours: servers.Server, data: Data) -> None:
    body = orjson.dumps({"X": data.X, "y": data.y.astype(int)}, option=orjson.OPT_SERIALIZE_NUMPY)
    with servers.tutorial() as theirs:
        agree(_logits(data, ours.ask("/fit", body)), _logits(data, theirs.ask("/fit", body)))
        # The two deal their folds differently.
        agree(ours.ask("/cv", body)["metrics"]["auc"], theirs.ask("/cv", body)["auc"], 1e-3)
        for path in ("/fit", "/cv"):
            peer = {"FastAPI + scikit-learn": partial(theirs.call, path, body)}
            race(f"{path}, JSON, {data}", partial(ours.call, path, body), peer, 6, 5)


def _csv(ours: servers.Server, data: Data) -> None:
    body = data.frame().to_csv(index=False).encode()

    def theirs(tolerance: float) -> Floats:
        table = pd.read_csv(io.BytesIO(body)).to_numpy()
        return peers.fitted(
            Data(table[:, :-1], table[:, -1]), peers.scikit("newton-cholesky", tolerance)
        )

    fit = partial(ours.ask, "/fit?target=y", body, "text/csv")
    peer = on_best_settings({"pandas + scikit-learn, in one process": theirs}, _logits(data, fit()))
    race(f"/fit, CSV, {data}", fit, peer, 1)


def _arrow(ours: servers.Server, data: Data) -> None:
    fit = partial(ours.ask, "/fit?target=y", arrow_stream(data.frame()), ARROW)
    found = on_best_settings(peers.scikit_fits(data), _logits(data, fit()))
    race(
        f"/fit, Arrow, {data}",
        fit,
        {f"{name}, in one process": each for name, each in found.items()},
        1.3,
    )


def _memory(title: str, frame: Any, most: float | None) -> None:
    body = arrow_stream(frame)
    with servers.logitd() as server:
        server.call("/fit?target=y", arrow_stream(frame[:3_000]), ARROW)  # Starts a worker.
        idle = server.memory()
        peak = server.peak_memory(partial(server.call, "/fit?target=y", body, ARROW)) - idle
    ratio = peak / len(body)
    target = "" if most is None else f"at most {most}x" + (" **missed**" if ratio > most else "")
    row(
        f"Peak memory over idle, {title}",
        f"{peak / 1e6:.0f} MB",
        f"the data: {len(body) / 1e6:.0f} MB",
        f"{ratio:.2f}x",
        target,
    )


def run() -> None:
    header()
    small, large = correlated(100_000, 20), correlated(1_000_000, 20)
    with servers.logitd() as server:
        _json(server, small)
        _csv(server, small)
        _arrow(server, large)
    _memory(f"Arrow, {large}", large.frame(), 2.5)
    for levels in (50, 500):
        _memory(f"1M rows, {levels} levels", categorical(1_000_000, 5, [levels]), None)
