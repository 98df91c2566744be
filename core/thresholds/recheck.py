"""Whether a certificate still holds on new rows. Either verdict needs evidence."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Ints, ratio
from logitd.core.data.rows import Rows, X
from logitd.core.data.spelling import plain
from logitd.core.schema import Notice, Tolerant
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.risk_tests import is_rate_below

Verdict = Literal["holds", "unclear", "broken"]
# Shares of the stake that would lose all on the worst possible group.
_STAKES = 0.9 * 0.5 ** np.arange(10)


class SideCheck(Tolerant):
    target: float
    rows: int | float = Field(description="New rows given this label")
    errors: int | float
    error_rate: float | None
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


def recheck(certificate: Certificate, rows: Rows[X], labels: Ints) -> CertificateCheck:
    """`labels` are those of `rows`. As in certifying, the sides share the chance of a mistake."""
    sides = {"positive": certificate.positive, "negative": certificate.negative}
    level = (1 - certificate.confidence) / max(sum(each.certified for each in sides.values()), 1)
    checks: dict[str, SideCheck | None] = dict.fromkeys(sides)
    for label, sign in (("positive", 1), ("negative", -1)):
        if sides[label].certified and (target := sides[label].target):
            labelled = rows.repeats * (labels == LABELS.index(label))
            wrong = labelled * (rows.sign != sign)
            obstacle = _obstacle(certificate, rows)
            verdict = "unclear" if obstacle else _verdict(rows, labelled, wrong, target, level)
            checks[label] = _side(target, labelled.sum(), wrong.sum(), verdict, obstacle)
    return CertificateCheck(confidence=certificate.confidence, **checks)


def _obstacle(certificate: Certificate, rows: Rows[X]) -> str | None:
    if rows.weight_kind == "sampling" or (rows.counts % 1).any():
        return "these weights don't count rows, so they allow no test"
    if certificate.unit == "group":
        return "the certificate is for one row of each group, not for rows as a whole"
    if (certificate.largest_group or 1) > 1 and "groups" not in rows.keys:
        return "the certificate is for rows in groups: give `groups` to test it"
    return None


def _verdict(
    rows: Rows[X], labelled: Floats, wrong: Floats, target: float, level: float
) -> Verdict:
    groups = np.unique(rows.keys.get("groups", []), return_inverse=True)[1]
    if len(groups) and (largest := np.bincount(groups, rows.counts).max()) > 1:
        gains = np.bincount(groups, target * labelled - wrong).astype(float)
        holds = _mean_is_positive(gains, (1 - target) * largest, level)
        is_broken = _mean_is_positive(-gains, target * largest, level)
    else:
        count, errors = labelled.sum(keepdims=True), wrong.sum(keepdims=True)
        holds = is_rate_below(errors, count, target, level).item()
        is_broken = is_rate_below(count - errors, count, 1 - target, level).item()
    return "broken" if is_broken else "holds" if holds else "unclear"


def _mean_is_positive(gains: Floats, worst_loss: float, level: float) -> bool:
    """The bet of `BettingTest`, spread over several stakes, since no other rows can choose one."""
    wealth = [np.log1p(stake / worst_loss * gains).sum() for stake in _STAKES]
    return bool(np.logaddexp.reduce(wealth) >= math.log(len(_STAKES) / level))


def _side(
    target: float, rows: float, errors: float, verdict: Verdict, obstacle: str | None
) -> SideCheck:
    finding = {
        "holds": "which shows a rate within",
        "broken": "which shows a rate above",
        "unclear": "which is too few to tell whether the rate is within",
    }[verdict]
    seen = f"{errors:,.0f} of {rows:,.0f} rows were wrong"
    return SideCheck(
        target=target,
        rows=plain(float(rows)),
        errors=plain(float(errors)),
        error_rate=ratio(errors, rows),
        verdict=verdict,
        reason=f"{seen}, but {obstacle}" if obstacle else f"{seen}, {finding} {target}",
    )
