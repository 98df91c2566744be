"""Race logitd against peers: in one run, interleaved, and only with answers that agree."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from logitd.core.arrays import Floats

Contender = Callable[[], object]
#: Takes a tolerance, and gives its answer.
Tunable = Callable[[float], Floats]
_TOLERANCES = [10.0**-digits for digits in range(2, 13)]


def header(*columns: str) -> None:
    columns = columns or ("Path", "logitd", "Against", "Ratio")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def verdict(path: str, ours: str, against: str, ratio: float) -> None:
    row(path, ours, against, f"{ratio:.2f}x")


def timed(contender: Contender) -> float:
    started = time.perf_counter()
    contender()
    return time.perf_counter() - started


def medians(contenders: Mapping[str, Contender], rounds: int = 7) -> dict[str, float]:
    """Each one's median time. A quick one runs several times in its turn."""
    calls = {name: min(50, 1 + int(0.05 / timed(each))) for name, each in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, each in contenders.items():
            time.sleep(0.15)  # For the last one's BLAS threads to stop spinning.
            times[name] += [timed(each) for _ in range(calls[name])]
    return {name: statistics.median(found) for name, found in times.items()}


def race(path: str, ours: Contender, peers: Mapping[str, Contender], rounds: int = 7) -> None:
    times = medians({"logitd": ours, **peers}, rounds)
    own = times.pop("logitd")
    best = min(times, key=times.__getitem__)
    verdict(path, duration(own), f"{best}: {duration(times[best])}", times[best] / own)


def agree(ours: object, theirs: object, within: float = 1e-6) -> None:
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=0, atol=within)


def on_best_settings(
    peers: Mapping[str, Tunable], answer: Floats, within: float = 1e-6
) -> dict[str, Contender]:
    """Each peer at its loosest tolerance that gives `answer`, on its best number of threads.

    Those that never give it, and those far behind the fastest, are left out.
    """
    libraries = ThreadpoolController()

    def on_threads(count: int, peer: Tunable, tolerance: float) -> Floats:
        with libraries.limit(limits=count):
            return peer(tolerance)

    found: dict[str, tuple[float, Contender]] = {}
    for name, peer in peers.items():
        for tolerance in _TOLERANCES:
            started = time.perf_counter()
            error = np.abs(on_threads(os.cpu_count() or 1, peer, tolerance) - answer).max()
            spent = time.perf_counter() - started
            if error <= within:
                settings = [
                    partial(on_threads, n, peer, tolerance) for n in {1, os.cpu_count() or 1}
                ]
                found[name] = min(
                    ((min(timed(each), timed(each)), each) for each in settings),
                    key=lambda pair: pair[0],
                )
                break
            # The first call may include compiling.
            if (
                found
                and tolerance < _TOLERANCES[0]
                and spent > 3 * min(t for t, _ in found.values()) + 0.1
            ):
                break
    assert found, "no peer agrees with logitd"
    fastest = min(seconds for seconds, _ in found.values())
    return {name: each for name, (seconds, each) in found.items() if seconds < 2 * fastest}
