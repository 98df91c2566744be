"""One server with a thousand large models in use, while Prometheus scrapes it."""

import tempfile
import threading
import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

import numpy as np
import orjson

import logitd
from benchmarks import servers
from logitd.core.model.migration import opened
from logitd.service.storage.database import Database
from logitd.service.storage.models import NewModel
from logitd.service.storage.store import Store

_MODELS, _COLUMNS = 1_000, 300
_SECONDS, _SCRAPE_SECONDS, _PAUSE_SECONDS = 50, 15, 0.005


def _fill(store: str) -> tuple[list[float], int]:
    """Gives a row to predict, and the size of each model's document."""
    random = np.random.default_rng(0)
    X = random.standard_normal((5_000, _COLUMNS))
    y = random.random(len(X)) < 1 / (1 + np.exp(-np.sin(2 * X).sum(axis=1) / 3))
    document = (
        logitd.Classifier(shapes="auto", thresholds={"up": 0.5, "down": 0.5}).fit(X, y).export()
    )
    new = NewModel.of(opened(orjson.loads(document)), None)
    with closing(Database(store, 0)) as database:
        for number in range(_MODELS):
            Store(database).save(replace(new, name=f"m{number}"), uuid.uuid4().hex, None)
    return X[0].tolist(), len(document)


def _scrape(server: servers.Server, stop: threading.Event, texts: list[bytes]) -> None:
    while not stop.wait(_SCRAPE_SECONDS):
        texts.append(server.call("/metrics"))


def _waits(server: servers.Server, row: list[float]) -> list[float]:
    waits, end = [], time.perf_counter() + _SECONDS
    for number in count():
        body = orjson.dumps({"model_id": f"m{number % _MODELS}", "X": [row]})
        if (began := time.perf_counter()) > end:
            break
        server.call("/predict", body)
        waits.append(time.perf_counter() - began)
        time.sleep(_PAUSE_SECONDS)
    return waits


def _seconds_to_load(server: servers.Server) -> float:
    began = time.perf_counter()
    while True:
        with suppress(ConnectionError):
            server.call("/health/ready")
            return server.seconds_to_ready + time.perf_counter() - began
        time.sleep(0.2)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        row, size = _fill(f"{folder}/models.db")
        with servers.logitd(f"--store={folder}/models.db") as server:
            loading, texts, stop = _seconds_to_load(server), list[bytes](), threading.Event()
            threading.Thread(target=_scrape, args=[server, stop, texts]).start()
            written, used = server.process.io_counters().write_bytes, server.process.cpu_times()
            waits = 1_000 * np.array(_waits(server, row))
            stop.set()
            written = server.process.io_counters().write_bytes - written
            cores = (sum(server.process.cpu_times()[:2]) - sum(used[:2])) / _SECONDS
            memory = server.process.memory_info().rss
    lines = texts[-1].splitlines()
    counted = next(float(each.split()[1]) for each in lines if each.startswith(b"logitd_cache_b"))
    alarms = sum(each.startswith(b"logitd_drift_alarm") for each in lines)
    print(f"{_MODELS:,} models of {size / 1e3:.0f} kB were ready in {loading:.0f} s.")
    print(f"The cache counts {counted / 1e6:.0f} MB, and the server takes {memory / 1e6:.0f} MB.")
    print(f"The last of {len(texts)} scrapes had {alarms:,} alarms in {len(lines):,} lines.")
    print(
        f"{len(waits):,} one-row predictions: median {np.median(waits):.1f} ms, "
        f"99% within {np.quantile(waits, 0.99):.1f} ms, the longest {waits.max():.1f} ms."
    )
    print(f"The server used {cores:.2f} cores, and wrote {written / _SECONDS / 1e6:.2f} MB/s.")
