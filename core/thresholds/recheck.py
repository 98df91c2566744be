"""Whether a certificate still holds on new rows. Either verdict needs evidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Ints, ratio
from logitd.core.data.spelling import plain
from logitd.core.schema import Notice, Tolerant
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.rates import RATES, Rate
from logitd.core.thresholds.risk_test import Evidence, Labelling

Verdict = Literal["holds", "unclear", "broken"]
#: With a larger share of the rows pending, those of a class that are known may be of one label.
MOST_PENDING = 0.1
_FINDINGS = {
    "holds": "which shows a rate within",
    "broken": "which shows a rate above",
    "unclear": "which is too few to tell whether the rate is within",
}


class SideCheck(Tolerant):
    target: float
    rows: int | float = Field(description="New rows that the rate is a share of, with an outcome")
    errors: int | float
    error_rate: float | None = Field(description="Among those rows, with their weights")
    pending: int | float = Field(
        0, description="Rows with no outcome, where having one goes with the label or the score"
    )
    verdict: Verdict
    reason: str


class CertificateCheck(Tolerant):
    confidence: float
    holds_for: Literal["one look", "any number of looks"] = Field(
        "one look", description="An evaluation's verdict is for one look, and a ledger's for any"
    )
    positive: SideCheck | None = Field(None, description="Null for a rate that was not certified")
    negative: SideCheck | None = None
    missed: SideCheck | None = None
    false_alarms: SideCheck | None = None

    @property
    def entries(self) -> dict[Rate, SideCheck]:
        return {rate: own for rate in RATES if (own := getattr(self, rate.name))}

    @property
    def broken(self) -> list[Rate]:
        return [rate for rate, own in self.entries.items() if own.verdict == "broken"]

    def notices(self) -> Iterator[Notice]:
        for rate in self.broken:
            what = f"`{rate.name}`" if rate.is_of_class else f"the label {rate.name}"
            message = f"the certificate is broken for {what}: {self.entries[rate].reason}"
            yield Notice(code="certificate_broken", message=message)


def recheck(
    certificate: Certificate,
    evidence: Evidence,
    labels: Ints,
    obstacle: str | None = None,
    *,
    has_all_labels: bool = True,
    checks: int = 1,
) -> CertificateCheck:
    """`labels` are those of the evidence's rows, and `obstacle` is why they may allow no test.

    The chance of a mistake is shared by the targets, and by so many `checks`.
    """
    if (evidence.counts % 1).any():
        obstacle = "counts that are no whole numbers allow no test"
    elif certificate.unit == "group":
        obstacle = "the certificate is for one row of each group, not for rows as a whole"
    level = (1 - certificate.confidence) / max(len(certificate.targets), 1) / checks

    def check(rate: Rate, target: float) -> SideCheck:
        is_other = labels != LABELS.index(rate.label)
        labelling, own = Labelling(evidence, rate, is_other.astype(np.intp), 1), obstacle
        if rate.is_of_class and not has_all_labels:
            own = own or "a share of a class needs the rows of every label"
        verdict = "unclear" if own else _verdict(labelling, target, level)
        return _side(labelling, target, verdict, own)

    found = {rate.name: check(rate, target) for rate, target in certificate.targets.items()}
    return CertificateCheck(confidence=certificate.confidence, **found)


def _verdict(labelling: Labelling, target: float, level: float) -> Verdict:
    """A pending row has its worst outcome toward `holds`, and its best toward `broken`."""
    if labelling.balance(target).p_value() <= level:
        return "holds"
    evidence, right = labelling.evidence, labelling.rate.sign
    best = np.where(labelling.first_cut == 0, right, -right)
    sign = np.where(evidence.sign == 0, best, evidence.sign)
    hopeful = replace(labelling, evidence=replace(evidence, sign=sign))
    return "broken" if hopeful.balance(target).reversed().p_value() <= level else "unclear"


def _side(labelling: Labelling, target: float, verdict: Verdict, obstacle: str | None) -> SideCheck:
    evidence, rate = labelling.evidence, labelling.rate
    counts, weights = (each * (evidence.sign != 0) for each in (evidence.counts, evidence.weights))
    rows, errors = labelling.base(counts)[0], labelling.errors(counts)[0]
    lacking = evidence.counts - counts
    pending = lacking.sum() if rate.is_of_class else labelling.total(lacking)[0]
    seen = f"{errors:,.0f} of {rows:,.0f} "
    seen += (
        f"{rate.wronged} rows were labelled {rate.label}" if rate.is_of_class else "rows were wrong"
    )
    if pending:
        seen += f", and {pending:,.0f} more have no outcome"
    is_skewed = rate.is_of_class and pending > MOST_PENDING * evidence.counts.sum()
    return SideCheck(
        target=target,
        rows=plain(float(rows)),
        errors=plain(float(errors)),
        error_rate=None
        if is_skewed
        else ratio(labelling.errors(weights)[0], labelling.base(weights)[0]),
        pending=plain(float(pending)),
        verdict=verdict,
        reason=f"{seen}, but {obstacle}" if obstacle else f"{seen}, {_FINDINGS[verdict]} {target}",
    )
