"""Drift as Prometheus gauges. They come from the store, so every replica gives the same."""

from collections.abc import Iterable
from heapq import nlargest

from prometheus_client.core import GaugeMetricFamily

from logitd.core.data.provenance import ModelRecord
from logitd.core.evaluation.drift import Drift

_MODEL = ["name", "version", "model_id"]
# A wide model would otherwise have thousands of series.
_MOST_COLUMNS = 30


def drift_gauges(
    models: Iterable[tuple[ModelRecord, Drift, Drift | None]],
) -> list[GaugeMetricFamily]:
    """Each model comes with its drift over the last days, and over its latest rows."""
    gauges = alarm, rows, score, psi, moved = [
        GaugeMetricFamily(f"logitd_drift_{name}", meaning, labels=_MODEL + more)
        for name, meaning, more in (
            ("alarm", "1 if the score or a column has moved", []),
            ("rows", "Rows scored in the last days", []),
            ("score_psi", "The score's PSI over those rows", []),
            ("psi", "A column's PSI over those rows", ["column"]),
            ("moved", "1 if a column has moved, over those rows or the latest", ["column"]),
        )
    ]
    for record, whole, latest in models:
        labels = [record.name or "", str(record.version or ""), record.model_id or ""]
        both = [whole, latest] if latest else [whole]
        alarm.add_metric(labels, any(each.what_moved() for each in both))
        rows.add_metric(labels, whole.rows or 0)
        if whole.score and whole.score.psi is not None:
            score.add_metric(labels, whole.score.psi)
        flagged = {name for each in both for name in each.moved}
        ranked = ((name in flagged, shift.psi or 0, name) for name, shift in whole.columns.items())
        for has_moved, value, name in nlargest(_MOST_COLUMNS, ranked):
            psi.add_metric([*labels, name], value)
            moved.add_metric([*labels, name], has_moved)
    return gauges
