"""Steady fits, predictions and outcomes, with one fault after another.

python -m benchmarks.soak [SECONDS]

It starts its own PostgreSQL and server. Nobody reads the server's log, which is one more fault.
"""

import http.client
import itertools
import random
import re
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any

import httpx
import numpy as np

from benchmarks import faults, servers
from benchmarks.faults import SMALL_FIT, Target
from benchmarks.postgres import Postgres, find_initdb

_MIB = 2**20
_MEMORY_LIMIT = 512 * _MIB
_P99_TARGET_SECONDS = 0.025
_PREDICT_EVERY_SECONDS = 0.01


def _predict(port: int, end: float) -> tuple[list[float], int]:
    """Each prediction's seconds, and how many failed. It has a process, and so a GIL, to itself.

    Time counts from when a prediction was due, so a stall weighs as much as it lasts.
    """
    connection, seconds, failures = http.client.HTTPConnection("127.0.0.1", port), [], 0
    for due in np.arange(time.time(), end, _PREDICT_EVERY_SECONDS).tolist():
        time.sleep(max(due - time.time(), 0))
        try:
            connection.request("POST", "/predict", b'{"model_id": "small", "X": [[1]]}')
            with connection.getresponse() as response:
                failures += b"probabilities" not in response.read()
        except OSError, http.client.HTTPException:
            failures += 1
            connection.close()
        seconds.append(time.time() - due)
    return seconds, failures


def _fit(target: Target, end: float) -> tuple[list[str], list[str]]:
    """The ids of the models that were acknowledged, and the paths of the jobs."""
    models, jobs = [], []
    for number in itertools.takewhile(lambda _: time.time() < end, itertools.count()):
        headers = {"prefer": "respond-async"} if number % 2 else {"idempotency-key": str(number)}
        with suppress(httpx.TransportError):
            response = target.post("/fit", SMALL_FIT | {"name": "steady"}, **headers)
            if response.status_code == 200:
                models.append(response.json()["model_id"])
            elif response.status_code == 202:
                jobs.append(response.headers["location"])
        time.sleep(0.2)
    return models, jobs


def _decide(target: Target, end: float) -> tuple[set[str], set[str]]:
    """The cases whose decisions were acknowledged, and those whose outcomes were."""
    decided, told = set[str](), set[str]()
    for case in itertools.takewhile(lambda _: time.time() < end, map(str, itertools.count())):
        with suppress(httpx.TransportError):
            if target.post(
                "/predict", {"model_id": "kept", "data": [{"case": case, "x1": 1}]}
            ).is_success:
                decided.add(case)
                if target.post(
                    "/names/kept/outcomes", {"data": [{"case": case}], "y": [1]}
                ).is_success:
                    told.add(case)
        time.sleep(0.1)
    return decided, told


def _lost_from_ledger(target: Target, decided: set[str], told: set[str]) -> int:
    outcomes, path = dict[str, object](), "/names/kept/decisions?limit=1000"
    while path:
        page = target.client.get(path).raise_for_status().json()
        outcomes |= {each["id"]: each["outcome"] for each in page["decisions"]}
        path = page["next"]
    return len(decided - outcomes.keys()) + sum(outcomes.get(case) is None for case in told)


def _harm(target: Target, end: float) -> Counter[str]:
    """Each round has every fault once, in a new order."""
    draw, done = random.Random(0), Counter[str]()
    while time.time() < end:
        for fault in draw.sample(faults.FAULTS, len(faults.FAULTS)):
            if time.time() < end:
                with suppress(httpx.TransportError):
                    fault(target)
                done[fault.__name__] += 1
                time.sleep(1)
    return done


def _peak_memory(server: servers.Server, end: float) -> int:
    peak = 0
    while time.time() < end:
        peak = max(peak, server.memory())
        time.sleep(0.05)
    return peak


def _ended(target: Target, job: str) -> dict[str, Any]:
    while (found := target.client.get(job).raise_for_status().json())["status"] in (
        "queued",
        "running",
    ):
        time.sleep(0.2)
    return dict(found)


def _statuses(target: Target) -> Counter[int]:
    """As the server counted them, so with the replies that no caller read."""
    statuses, text = Counter[int](), target.client.get("/metrics").text
    for status, count in re.findall(r'logitd_requests_total{.*status="(\d+)"} (\S+)', text):
        statuses[int(status)] += int(float(count))
    return statuses


def _soak(target: Target, seconds: float) -> bool:
    faults.prepare(target)
    end = time.time() + seconds
    with ProcessPoolExecutor(1, get_context("spawn")) as process, ThreadPoolExecutor() as threads:
        predicted = process.submit(_predict, target.server.port, end)
        fitted = threads.submit(_fit, target, end)
        kept = threads.submit(_decide, target, end)
        peak = threads.submit(_peak_memory, target.server, end)
        done = _harm(target, end)
    (times, failures), (models, paths) = predicted.result(), fitted.result()
    jobs = [_ended(target, path) for path in paths]
    models += [job["result"]["model_id"] for job in jobs if job["result"]]
    # An export comes from the store, never from the cache.
    lost = sum(not target.client.get(f"/models/{each}/export").is_success for each in models)
    statuses, p99 = _statuses(target), float(np.quantile(times, 0.99))
    job_errors = Counter(job["error"]["status"] for job in jobs if job["error"])
    print(f"faults: {dict(done)}")
    print(f"replies by status: {dict(sorted(statuses.items()))}")
    print(f"jobs: {len(jobs):,}; failed, by status: {dict(job_errors)}")
    print(f"500s: {statuses[500] + job_errors[500]}")
    print(f"lost models: {lost} of {len(models):,}")
    lost += (unkept := _lost_from_ledger(target, *kept.result()))
    print(f"lost decisions and outcomes: {unkept} of {sum(map(len, kept.result())):,}")
    print(f"peak memory: {peak.result() / _MIB:.0f} MiB of {_MEMORY_LIMIT / _MIB:.0f}")
    print(f"one-row /predict: p99 {p99 * 1e3:.1f} ms, worst {max(times) * 1e3:.0f} ms", end="; ")
    print(f"{failures} of {len(times):,} failed")
    # The fits are tiny, so none may be called too large.
    is_sound = not (statuses[500] or job_errors[500] or job_errors[413] or lost or failures)
    return is_sound and peak.result() <= _MEMORY_LIMIT and p99 < _P99_TARGET_SECONDS


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 600
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    database = Postgres(find_initdb() or sys.exit("the soak needs PostgreSQL"))
    options = [f"--store={database.url}", f"--max-memory-bytes={_MEMORY_LIMIT}"]
    try:
        with servers.logitd(*options, unread_log=True) as server:
            url = f"http://127.0.0.1:{server.port}"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                passed = _soak(Target(server, database, client), seconds)
    finally:
        database.remove()
    sys.exit(0 if passed else "a target was missed")


if __name__ == "__main__":
    main()
