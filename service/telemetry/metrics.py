"""Prometheus metrics."""

import os
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import prometheus_client as prometheus
import psutil
from prometheus_client import multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.samples import Sample

from logitd.core.thresholds.bands import LABELS

_BUCKETS = (0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
_REQUESTS = prometheus.Counter(
    "logitd_requests", "Requests answered", ["method", "route", "status"]
)
_SECONDS = prometheus.Histogram(
    "logitd_request_seconds", "Time to answer", ["route"], buckets=_BUCKETS
)
_FITS = prometheus.Counter("logitd_fits", "Models fitted", ["estimator", "converged"])
_LABELS = prometheus.Counter(
    "logitd_labels", "Labels given, by model", ["name", "version", "label"]
)
KILLED_WORKERS = prometheus.Counter(
    "logitd_workers_killed", "Workers that ended in the middle of a task", ["cause"]
)
DROPPED_CONNECTIONS = prometheus.Counter(
    "logitd_connections_dropped", "Connections that the server hung up on", ["cause"]
)
_total = partial(prometheus.Gauge, multiprocess_mode="livesum")
QUEUED = _total("logitd_tasks_queued", "Tasks that wait for a worker", ["pool"])
RUNNING = _total("logitd_tasks_running", "Tasks in a worker", ["pool"])
JOBS = _total("logitd_jobs", "Jobs that have not ended")
CACHED_MODELS = _total("logitd_cache_models", "Models in memory")
CACHED_BYTES = _total("logitd_cache_bytes", "What the models in memory count against cache_bytes")
TRANSFER_BYTES = _total("logitd_transfer_bytes", "Held for uploads and replies")
STORE_UP = prometheus.Gauge(
    "logitd_store_up", "1 while the store takes reads and writes", multiprocess_mode="livemin"
)
STALE_SECONDS = prometheus.Gauge(
    "logitd_stale_seconds", "Since the store was last heard from, or 0", multiprocess_mode="livemax"
)
#: A model's name and version, as its series have them. Both are empty if it has no name.
NamedVersion = tuple[str, str]
# Where several server processes keep their numbers.
_SHARED = os.environ.get("PROMETHEUS_MULTIPROC_DIR")


# Finding a labelled series costs several times more than counting in it.
@lru_cache(1024)
def _request_series(
    method: str, route: str, status: int
) -> tuple[prometheus.Counter, prometheus.Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(route)


@lru_cache(4096)
def _label_series(name: str | None, version: int | None) -> list[prometheus.Counter]:
    return [_LABELS.labels(name or "", version or "", label) for label in LABELS]


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    counter, histogram = _request_series(method, route, status)
    counter.inc()
    histogram.observe(seconds)


def count_fit(estimator: str, converged: bool) -> None:
    _FITS.labels(estimator, str(converged).lower()).inc()


def count_labels(name: str | None, version: int | None, counts: list[int]) -> None:
    for series, count in zip(_label_series(name, version), counts, strict=True):
        if count:
            series.inc(count)


class _Families(NamedTuple):
    families: Iterable[GaugeMetricFamily]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self.families


def gauge(name: str, meaning: str, value: float | None = None) -> GaugeMetricFamily:
    """For values that come from the store, and that no process counts."""
    return GaugeMetricFamily(f"logitd_{name}", meaning, value)


def text_of(*families: GaugeMetricFamily) -> bytes:
    return prometheus.generate_latest(_Families(families))


class Snapshot:
    """The metrics as they stand. With several server processes, over all of them."""

    def __init__(self) -> None:
        self._families = list(
            _shared_families(_SHARED) if _SHARED else prometheus.REGISTRY.collect()
        )
        self._labels = [each for each in self._families if each.name == "logitd_labels"]

    def named_versions(self) -> set[NamedVersion]:
        found = {_model_of(sample) for family in self._labels for sample in family.samples}
        return found - {("", "")}

    def forget(self, deleted: set[NamedVersion]) -> None:
        for family in self._labels:
            family.samples = [each for each in family.samples if _model_of(each) not in deleted]
        if not _SHARED:  # The library can't take a series out of the shared files.
            for name, version in deleted:
                _LABELS.remove_by_labels({"name": name, "version": version})
                _label_series.cache_clear()

    def collect(self) -> list[prometheus.Metric]:
        return self._families

    def text(self) -> bytes:
        return prometheus.generate_latest(self)


def _model_of(sample: Sample) -> NamedVersion:
    return sample.labels["name"], sample.labels["version"]


def _shared_families(folder: str) -> Iterable[prometheus.Metric]:
    for file in Path(folder).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(pid := int(file.stem.rpartition("_")[2])):
            multiprocess.mark_process_dead(pid)
    return list(multiprocess.MultiProcessCollector(None).collect())
