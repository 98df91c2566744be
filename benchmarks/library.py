"""What the Python client and the classifier add to the work beneath them."""

from functools import partial

import logitd
from benchmarks import servers
from benchmarks.data import Data, arrow_stream, correlated
from benchmarks.harness import Contender, duration, header, medians, row
from logitd.core.data.reading import TrainingData
from logitd.core.limits import Limits
from logitd.core.model.train import train
from logitd.core.options import FitOptions
from logitd.readers.formats import ARROW


def _compare(path: str, own: Contender, name: str, beneath: Contender) -> None:
    times = medians({"own": own, "beneath": beneath})
    row(
        path,
        duration(times["own"]),
        f"{name}: {duration(times['beneath'])}",
        f"{times['own'] / times['beneath']:.2f}",
    )


def _client(server: servers.Server, data: Data) -> None:
    client, frame = logitd.Client(f"http://127.0.0.1:{server.port}", progress=False), data.frame()
    body = arrow_stream(frame)
    raw = partial(server.call, "/fit?target=y&name=raw", body, ARROW)
    _compare(
        f"Client.fit, pandas, {data}",
        partial(client.fit, frame, target="y", name="own"),
        "the raw request",
        raw,
    )
    _compare(
        f"Client.fit, NumPy, {data}",
        partial(client.fit, data.X, data.y, name="own"),
        "the raw request",
        raw,
    )
    raw = partial(server.call, "/predict?model_id=raw", body, ARROW, accept=ARROW)
    _compare(
        f"Client.predict, pandas, {data}",
        partial(client.predict, "raw", frame),
        "the raw request",
        raw,
    )


def _classifier(data: Data) -> None:
    def core() -> object:
        return train(TrainingData(data.dataset().partitioned()), FitOptions(), Limits())

    for kind, X in (("NumPy", data.X), ("pandas", data.frame().drop(columns="y"))):
        _compare(
            f"Classifier.fit, {kind}, {data}",
            partial(logitd.Classifier().fit, X, data.y),
            "the core",
            core,
        )


def run() -> None:
    header("Path", "Time", "Beneath it", "Times as long")
    for shape in ((1_000, 10), (1_000_000, 20)):
        with servers.logitd() as server:
            _client(server, correlated(*shape))
        _classifier(correlated(*shape))
