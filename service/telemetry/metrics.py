"""Prometheus metrics."""

import os
from functools import lru_cache

import prometheus_client as prometheus
from prometheus_client import multiprocess

from logitd.core.thresholds.bands import LABELS

_BUCKETS = (0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
_REQUESTS = prometheus.Counter(
    "logitd_requests", "Requests answered", ["method", "route", "status"]
)
_SECONDS = prometheus.Histogram(
    "logitd_request_seconds", "Time to answer", ["route"], buckets=_BUCKETS
)
_FITS = prometheus.Counter("logitd_fits", "Models fitted", ["estimator", "converged"])
_LABELS = prometheus.Counter("logitd_labels", "Labels given, by model name", ["name", "label"])


# Finding a labelled series costs several times more than counting in it.
@lru_cache(1024)
def _request_series(
    method: str, route: str, status: int
) -> tuple[prometheus.Counter, prometheus.Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(route)


@lru_cache(1024)
def _label_series(name: str) -> list[prometheus.Counter]:
    return [_LABELS.labels(name, label) for label in LABELS]


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    counter, histogram = _request_series(method, route, status)
    counter.inc()
    histogram.observe(seconds)


def count_fit(estimator: str, converged: bool) -> None:
    _FITS.labels(estimator, str(converged).lower()).inc()


def count_labels(name: str | None, counts: list[int]) -> None:
    for series, count in zip(_label_series(name or ""), counts, strict=True):
        if count:
            series.inc(count)


def exposition() -> bytes:
    """With several server processes, the sum over all of them."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return prometheus.generate_latest()
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return prometheus.generate_latest(registry)
