"""What the soak does to its server, and to that server's database."""

import gzip
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import httpx
import orjson
import psutil

from benchmarks.postgres import Postgres
from benchmarks.servers import Server, bare_connection, post_head

# Longer than the store's deadline, so that calls do run out of time.
_OUTAGE_SECONDS = 6
_HOLD_SECONDS = 3
SMALL_FIT = {"X": [[0], [1]] * 10, "y": [0, 1, 1, 1, 0, 0, 0, 1, 1, 0] * 2}


@dataclass
class Target:
    server: Server
    database: Postgres
    client: httpx.Client

    def post(self, path: str, body: bytes | dict[str, Any], **headers: str) -> httpx.Response:
        content = body if isinstance(body, bytes) else orjson.dumps(body)
        return self.client.post(path, content=content, headers=headers)

    def hold(self, beginnings: Iterable[bytes]) -> None:
        """Opens a connection for each, sends that much, and then neither sends nor reads."""
        with ExitStack() as stack:
            for first in beginnings:
                stack.enter_context(bare_connection(self.server.port, first))
            time.sleep(_HOLD_SECONDS)


def prepare(target: Target) -> None:
    """Stores the models `small`; `kept`, which has a ledger; and `large`, of 10 MB."""
    target.post("/fit", SMALL_FIT | {"name": "small"}).raise_for_status()
    target.post("/fit", SMALL_FIT | {"name": "kept"}).raise_for_status()
    target.client.put("/names/kept/ledger", json={"id": "case"}).raise_for_status()
    document = target.client.get("/models/small/export").json()
    document["report"]["options"] = {"note": "a" * 10**7}
    target.post("/models?name=large", document).raise_for_status()


def frozen_database(target: Target) -> None:
    with target.database.frozen():
        time.sleep(_OUTAGE_SECONDS)


def locked_row(target: Target) -> None:
    with target.database.locked():
        time.sleep(_OUTAGE_SECONDS)


def restarted_database(target: Target) -> None:
    target.database.stop()
    time.sleep(2)
    target.database.start()


def unfinished_uploads(target: Target) -> None:
    trickling = post_head("/fit", 200 * 2**20) + b"{"
    target.hold([trickling] + [post_head("/predict", 780_000) + b" " * 779_000] * 1_000)


def unread_replies(target: Target) -> None:
    target.hold([b"GET /models/large/export HTTP/1.1\r\nhost: localhost\r\n\r\n"] * 40)


def silent_connections(target: Target) -> None:
    target.hold([b"", b"POST /pre"] * 1_200)


def long_names(target: Target) -> None:
    name = "a" + "\u0301\u0316" * 60_000
    target.post("/predict", {"model_id": "small", "data": [{name: 1}]})


def costly_bodies(target: Target) -> None:
    data = [1] * 25_000 + ["a" * 25_000]
    tensor = {"name": "X", "datatype": "FP64", "shape": [len(data)], "data": data}
    for inputs in ([tensor], [dict[str, Any]()] * 250_000):
        target.post("/v2/models/small/infer", {"inputs": inputs})
    target.post("/fit", b'{"X": [[0]], "y": [' + b"0," * 17_000_000 + b"1]}")
    target.post("/predict", gzip.compress(b" " * 10**8, 1), **{"content-encoding": "gzip"})


def large_and_small_models(target: Target) -> None:
    requests = [{"model_id": name, "X": [[1]]} for name in ("large", "small")] * 24
    with ThreadPoolExecutor(24) as threads:
        list(threads.map(lambda request: target.post("/predict", request), requests))


def killed_workers(target: Target) -> None:
    for worker in target.server.process.children():
        with suppress(psutil.NoSuchProcess):
            worker.kill()


FAULTS: list[Callable[[Target], None]] = [
    frozen_database,
    locked_row,
    restarted_database,
    unfinished_uploads,
    unread_replies,
    silent_connections,
    long_names,
    costly_bodies,
    large_and_small_models,
    killed_workers,
]
