"""Whether a certificate still holds on new rows. Either verdict needs evidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Ints, ratio
from logitd.core.data.spelling import plain
from logitd.core.schema import Notice, Tolerant
from logitd.core.thresholds.bands import LABELS, Label
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.risk_test import Evidence, Labelling

Verdict = Literal["holds", "unclear", "broken"]
_FINDINGS = {
    "holds": "which shows a rate within",
    "broken": "which shows a rate above",
    "unclear": "which is too few to tell whether the rate is within",
}


class SideCheck(Tolerant):
    target: float
    rows: int | float = Field(description="New rows given this label, and with an outcome")
    errors: int | float
    error_rate: float | None = Field(description="Among those rows, with their weights")
    pending: int | float = Field(
        0, description="Rows with no outcome, where having one goes with the label or the score"
    )
    verdict: Verdict
    reason: str


class CertificateCheck(Tolerant):
    confidence: float
    positive: SideCheck | None = Field(description="Null for a side that was not certified")
    negative: SideCheck | None

    def notices(self) -> Iterator[Notice]:
        for name, side in (("positive", self.positive), ("negative", self.negative)):
            if side and side.verdict == "broken":
                message = f"the certificate is broken for the label {name}: {side.reason}"
                yield Notice(code="certificate_broken", message=message)


def recheck(
    certificate: Certificate, evidence: Evidence, labels: Ints, obstacle: str | None = None
) -> CertificateCheck:
    """`labels` are those of the evidence's rows, and `obstacle` is why they may allow no test."""
    if (evidence.counts % 1).any():
        obstacle = "counts that are no whole numbers allow no test"
    elif certificate.unit == "group":
        obstacle = "the certificate is for one row of each group, not for rows as a whole"
    sides = {"positive": certificate.positive, "negative": certificate.negative}
    # As in certifying, the sides share the chance of a mistake.
    level = (1 - certificate.confidence) / max(sum(each.certified for each in sides.values()), 1)

    def check(label: Label, sign: int) -> SideCheck | None:
        if not (sides[label].certified and (target := sides[label].target)):
            return None
        is_other = (labels != LABELS.index(label)).astype(np.intp)
        labelling = Labelling(evidence, is_other, 1, evidence.sign != sign)
        verdict = "unclear" if obstacle else _verdict(labelling, target, level)
        return _side(labelling, target, verdict, obstacle)

    return CertificateCheck(
        confidence=certificate.confidence,
        positive=check("positive", 1),
        negative=check("negative", -1),
    )


def _verdict(labelling: Labelling, target: float, level: float) -> Verdict:
    """A pending row counts as wrong toward `holds`, and as right toward `broken`."""
    if labelling.balance(target).p_value() <= level:
        return "holds"
    hopeful = replace(labelling, is_wrong=labelling.is_wrong & (labelling.evidence.sign != 0))
    return "broken" if hopeful.balance(target).reversed().p_value() <= level else "unclear"


def _side(labelling: Labelling, target: float, verdict: Verdict, obstacle: str | None) -> SideCheck:
    counts, weights = labelling.evidence.counts, labelling.evidence.weights
    is_known = labelling.evidence.sign != 0
    is_wrong = labelling.is_wrong & is_known
    rows, errors, pending, weight, wrong_weight = (
        labelling.total(each)[0]
        for each in (*(counts * [is_known, is_wrong, ~is_known]), *(weights * [is_known, is_wrong]))
    )
    seen = f"{errors:,.0f} of {rows:,.0f} rows were wrong"
    if pending:
        seen += f", and {pending:,.0f} more have no outcome"
    return SideCheck(
        target=target,
        rows=plain(float(rows)),
        errors=plain(float(errors)),
        error_rate=ratio(wrong_weight, weight),
        pending=plain(float(pending)),
        verdict=verdict,
        reason=f"{seen}, but {obstacle}" if obstacle else f"{seen}, {_FINDINGS[verdict]} {target}",
    )
