"""What a ledger costs a prediction, how it scales, and what renewing from it gains."""

import itertools
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import orjson
import pandas as pd

import logitd
from benchmarks import servers
from benchmarks.data import arrow_stream, correlated, size
from benchmarks.harness import duration, header, row, timed, verdict
from benchmarks.serving import Load, rates_of, versus
from logitd.core.solvers.likelihood import probability
from logitd.readers.formats import ARROW
from logitd.service.storage.ledger.book import DAY

_WISH = {"max_error": {"among_negative": 0.1}}
_BATCH, _MANY = 100_000, 10_000_000


def _client(server: servers.Server) -> logitd.Client:
    return logitd.Client(f"http://127.0.0.1:{server.port}")


def _one_row() -> None:
    frame = correlated(10_000, 20).frame()
    with servers.logitd(one_core=True) as server, _client(server) as client:
        loads = {}
        for name in ("kept", "no ledger"):
            model = client.fit(frame, target="y", name=name.replace(" ", "-"), thresholds=_WISH)
            record = frame.drop(columns="y")[:1].assign(case="UNIQUE").to_dict("records")
            body = orjson.dumps({"model_id": model.name, "data": record})
            loads[name] = Load(server, "/predict", body, connections=32)
        client.ledger("kept").put(id="case")
        versus("/predict, one new case, 32 connections", rates_of(loads), "kept", "no ledger")


def _batches() -> None:
    frame, random = correlated(_BATCH, 20).frame(), np.random.default_rng(0)
    with servers.logitd() as server, _client(server) as client:
        client.fit(frame, target="y", name="m", thresholds=_WISH)
        client.ledger("m").put(id="case", negative={"after_days": 0})
        times: list[tuple[float, float]] = []
        for _ in range(3):
            cases = frame.assign(
                case=[f"{each:016x}" for each in random.integers(2**62, size=_BATCH)]
            )
            rows, outcomes = (
                arrow_stream(cases.drop(columns="y")),
                arrow_stream(cases[["case", "y"]]),
            )
            started = time.perf_counter()
            server.call("/predict?model_id=m", rows, ARROW, accept=ARROW)
            decided = time.perf_counter()
            server.call("/names/m/outcomes", outcomes, ARROW)
            times.append((decided - started, time.perf_counter() - decided))
        for title, own in zip(("/predict", "/outcomes"), zip(*times, strict=True), strict=True):
            row(
                f"{title}, 100k×20, random ids",
                f"{_BATCH / statistics.median(own):,.0f} rows/s",
                "",
                "",
            )


def _many() -> None:
    frame = correlated(5 * _BATCH, 2).frame()
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "models.db")
        with servers.logitd(f"--store={store}") as server, _client(server) as client:
            client.fit(frame, target="y", name="m", thresholds=_WISH)
            (ledger := client.ledger("m")).put(
                id="case", negative={"after_days": 0, "no_news": "right"}
            )
            for start in range(0, _MANY, len(frame)):
                client.predict("m", frame.assign(case=frame.index + start))
            for title, call in (
                ("The status", lambda: server.call("/names/m/ledger")),
                ("The next ten cases", lambda: server.call("/names/m/reviews", b"{}")),
            ):
                seconds = statistics.median(timed(call) for _ in range(9))
                row(f"{title}, {size(_MANY)} decisions", duration(seconds), "", "")
            with closing(sqlite3.connect(store, timeout=60)) as connection, connection:
                oldest = "SELECT position FROM logitd_decisions ORDER BY position LIMIT 300000"
                aging = "UPDATE logitd_decisions SET made_at = made_at - ?"
                connection.execute(f"{aging} WHERE position IN ({oldest})", [500 * DAY])
            waits = _waits_while_expiring(server)
            assert ledger.status().decisions < _MANY
            row(
                "One new case while 300k expire",
                f"p99 {duration(float(np.quantile(waits, 0.99)))}",
                f"worst {duration(max(waits))}",
                "",
            )


def _waits_while_expiring(server: servers.Server) -> list[float]:
    end, waits = time.monotonic() + 15, []
    with httpx.Client(base_url=f"http://127.0.0.1:{server.port}", trust_env=False) as client:
        for case in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            asked = {"model_id": "m", "data": [{"case": f"new-{case}", "x1": 0, "x2": 0}]}
            waits.append(
                client.post("/predict", json=asked).raise_for_status().elapsed.total_seconds()
            )
            time.sleep(0.005)
    return waits


def _population(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.standard_normal((rows, 5))).add_prefix("x")
    risk = probability(2 * table.sum(axis=1).to_numpy() / 5**0.5 - 1.5)
    return table.assign(risk=risk, y=random.random(rows) < risk, case=table.index)


def _renewal(target: float, audit: float, runs: int = 40) -> None:
    """A certificate from 1,000 rows serves 20,000 with an audit, and is then renewed."""
    everyone, wish = _population(200_000, 0), {"max_error": {"among_negative": target}}
    risks, shares, misses = np.sort(everyone.risk), [], 0
    best = np.mean(risks.cumsum() <= target * np.arange(1, len(risks) + 1))
    with servers.logitd() as server, _client(server) as client:
        for seed in range(1, runs + 1):
            name, rows = f"m{seed}", _population(21_000, seed)
            first = client.fit(
                rows[:1_000], target="y", exclude=["risk", "case"], name=name, thresholds=wish
            )
            client.ledger(name).put(id="case", negative={"audit": audit})
            answers = client.predict(name, live := rows[1_000:])
            client.ledger(name).outcomes(live[answers.audited | (answers.label == "undecided")])
            client.revise(name, recorded={}, thresholds=wish)
            labels = (client.download(each).decide(everyone).label for each in (first, name))
            before, after = (each == "negative" for each in labels)
            shares.append((before.mean(), after.mean()))
            misses += everyone.risk[after].mean() > target
    start, end = np.mean(shares, axis=0)
    verdict(
        f"Decided at a {target:.0%} target and a {audit:.0%} audit, from {start:.1%}",
        f"{end:.1%}",
        f"the best possible: {best:.1%}",
        end / best,
    )
    row("The served version then misses its target", f"{misses} of {runs}", "allowed: 10%", "")


def run() -> None:
    header()
    _one_row()
    _batches()
    for target, audit in ((0.1, 0.02), (0.05, 0.02), (0.05, 0.1)):
        _renewal(target, audit)
    _many()
