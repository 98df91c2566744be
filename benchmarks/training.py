"""/fit and /cv over HTTP, upload included."""

import io
from functools import partial
from typing import Any

import numpy as np
import orjson
import pandas as pd

from benchmarks import peers, servers
from benchmarks.data import Data, arrow_stream, categorical, census, correlated
from benchmarks.harness import agree, header, on_best_settings, race, verdict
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
            race(f"{path}, JSON, {data}", partial(ours.call, path, body), peer, 5)


def _csv(ours: servers.Server, data: Data) -> None:
    body = data.frame().to_csv(index=False).encode()

    def theirs(tolerance: float) -> Floats:
        table = pd.read_csv(io.BytesIO(body)).to_numpy()
        return peers.fitted(
            Data(table[:, :-1], table[:, -1]), peers.scikit("newton-cholesky", tolerance)
        )

    fit = partial(ours.ask, "/fit?target=y", body, "text/csv")
    peer = on_best_settings({"pandas + scikit-learn, in one process": theirs}, _logits(data, fit()))
    race(f"/fit, CSV, {data}", fit, peer)


def _csv_of_categories(ours: servers.Server) -> None:
    body = census().to_csv(index=False).encode()

    def theirs(tolerance: float) -> Floats:
        table = pd.read_csv(io.BytesIO(body), dtype={f"c{i}": "category" for i in range(8)})
        model = peers.glum(tolerance, drop_first=True).fit(table.drop(columns="y"), table["y"])
        return np.append(model.intercept_, model.coef_)

    fit = partial(ours.ask, "/fit?target=y", body, "text/csv")
    answer = np.array(list(fit()["coefficients"].values()))
    peer = on_best_settings({"pandas + glum, in one process": theirs}, answer)
    race("/fit, CSV, 32.5k rows, 6 numbers and 8 categories", fit, peer)


def _arrow(ours: servers.Server, data: Data) -> None:
    fit = partial(ours.ask, "/fit?target=y", arrow_stream(data.frame()), ARROW)
    found = on_best_settings(peers.scikit_fits(data), _logits(data, fit()))
    race(
        f"/fit, Arrow, {data}",
        fit,
        {f"{name}, in one process": each for name, each in found.items()},
    )


def _memory(title: str, frame: Any) -> None:
    body = arrow_stream(frame)
    with servers.logitd() as server:
        server.call("/fit?target=y", arrow_stream(frame[:3_000]), ARROW)  # Starts a worker.
        idle = server.memory()
        peak = server.peak_memory(partial(server.call, "/fit?target=y", body, ARROW)) - idle
    verdict(
        f"Peak memory over idle, {title}",
        f"{peak / 1e6:.0f} MB",
        f"the data: {len(body) / 1e6:.0f} MB",
        peak / len(body),
    )


def run() -> None:
    header()
    small, large = correlated(100_000, 20), correlated(1_000_000, 20)
    with servers.logitd() as server:
        _json(server, small)
        _csv(server, small)
        _csv_of_categories(server)
        _arrow(server, large)
    _memory(f"Arrow, {large}", large.frame())
    for levels in (50, 500):
        _memory(f"1M rows, {levels} levels", categorical(1_000_000, 5, [levels]))
