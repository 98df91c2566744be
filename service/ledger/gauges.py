"""Ledgers as Prometheus gauges. They come from the store, so every replica gives the same."""

from collections.abc import Iterator

from logitd.service.messages.ledger import LedgerStatus
from logitd.service.telemetry.metrics import gauge, text_of

_MEANINGS = {
    "decisions": "Decisions kept",
    "outcomes": "Decisions that have an outcome",
    "waiting": "Cases that wait for a person",
    "waiting_seconds": "How long the oldest of those has waited",
    "verdict": "1 for a certified rate's present verdict",
    "error_rate": "Among the checked decisions",
    "target": "What that rate was certified to be within",
    "pending": "Checked decisions that have no outcome",
}


def _samples(status: LedgerStatus) -> Iterator[tuple[str, dict[str, str], float | None]]:
    labels = {"name": status.name}
    for name in ("decisions", "outcomes", "waiting", "waiting_seconds"):
        yield name, labels, getattr(status, name) or 0
    for rate, side in status.certificate_check.entries.items() if status.certificate_check else ():
        own = labels | {"version": str(status.version), "rate": rate.name}
        yield from (
            (name, own, getattr(side, name)) for name in ("error_rate", "target", "pending")
        )
        for verdict in ("holds", "unclear", "broken"):
            yield "verdict", own | {"verdict": verdict}, side.verdict == verdict


def ledger_gauges(statuses: list[LedgerStatus]) -> bytes:
    gauges = {name: gauge(f"ledger_{name}", meaning) for name, meaning in _MEANINGS.items()}
    for name, labels, value in (sample for status in statuses for sample in _samples(status)):
        if value is not None:
            gauges[name].add_sample(gauges[name].name, labels, float(value))
    return text_of(*gauges.values())
