"""An evaluation's results for each group of the rows, such as a month, a region or a sex."""

import json
from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from logitd.core import progress
from logitd.core.arrays import Floats, Ints, Mask, finite
from logitd.core.data.provenance import DataRecord
from logitd.core.data.spelling import spelled
from logitd.core.data.table import Coded
from logitd.core.errors import InputError, listed
from logitd.core.evaluation.drift import Drift
from logitd.core.evaluation.metrics import LabelCounts
from logitd.core.evaluation.validation import ValidationMetrics
from logitd.core.inference.wald import Z_95, normal_quantile
from logitd.core.model.scored_data import ScoredData
from logitd.core.schema import Notice, Tolerant
from logitd.core.thresholds.bands import LABELS, Label
from logitd.core.thresholds.recheck import CertificateCheck

# A reply holds a shift for each group and column.
_MOST_GROUPS, _MOST_SHIFTS = 200, 50_000
# A group below both is no yardstick for the others: one row alone has all of some label.
_FEW_ROWS, _SMALL_SHARE = 30, 0.02


class GroupResult(Tolerant):
    values: list[str] = Field([], description="Its value in each column of `by`")
    rows: int
    labels: LabelCounts
    label_ratios: dict[Label, float | None] | None = Field(
        None, description="Its share of each label, over that of the group with the highest share"
    )
    label_ratios_ci: dict[Label, tuple[float, float] | None] | None = Field(
        None, description="95%, for independent rows"
    )
    drift: Drift
    metrics: ValidationMetrics | None
    certificate_check: CertificateCheck | None = None


def by_group(
    own: ScoredData, by: Mapping[str, Coded], source: DataRecord | None
) -> dict[str, GroupResult]:
    """For each combination of the columns' levels that some row has, in their order."""
    groups, values = _combinations(by, _MOST_SHIFTS // len(own.data.table.names))
    counts = np.bincount(3 * groups + own.labels, own.weights, 3 * len(values)).reshape(-1, 3)
    shares, rows = counts / counts.sum(axis=1, keepdims=True), np.bincount(groups)
    may_lead = rows >= min(_FEW_ROWS, _SMALL_SHARE * rows.sum(), rows.max())
    ratios = shares / np.fmax.reduce(shares[may_lead])
    low, high = _ratio_intervals(counts.astype(float), may_lead)
    ends = np.stack([np.fmin(low, ratios), np.fmax(high, ratios)], axis=-1)
    has_ratios = not own.outcomes or own.outcomes.has_all_labels
    has_intervals = has_ratios and own.are_independent()

    def result(at: int) -> GroupResult:
        wanted = groups == at
        outcomes = own.outcomes and own.outcomes.among(wanted)
        intervals = (
            tuple(pair) if np.isfinite(ratio) else None
            for ratio, pair in zip(ratios[at], ends[at].tolist(), strict=True)
        )
        return GroupResult(
            values=values[at],
            rows=np.count_nonzero(wanted),
            labels=own.label_counts(wanted),
            label_ratios=dict(zip(LABELS, map(finite, ratios[at]), strict=True))
            if has_ratios
            else None,
            label_ratios_ci=dict(zip(LABELS, intervals, strict=True)) if has_intervals else None,
            drift=own.drift(wanted),
            metrics=own.metrics(outcomes),
            certificate_check=own.certificate_check(outcomes, source, checks=len(values)),
        )

    names = [", ".join(each) for each in values]
    if len(set(names)) < len(names):
        names = [json.dumps(each, ensure_ascii=False) for each in values]
    return dict(zip(names, progress.each(range(len(values)), result), strict=True))


def _combinations(by: Mapping[str, Coded], most: int) -> tuple[Ints, list[list[str]]]:
    """Each row's group, and each group's levels."""
    groups = np.zeros(1, np.intp)
    for column in by.values():
        cells = groups * len(column.levels) + column.codes
        _, first, groups = np.unique(cells, return_index=True, return_inverse=True)
    if len(first) > (most := max(min(_MOST_GROUPS, most), 2)):
        what = f"column {listed(by)} has" if len(by) == 1 else f"together, {listed(by)} have"
        message = f"{what} {len(first):,} values, and `by` takes {most}"
        raise InputError(f"{message}: send a column of months or bands", "by")
    return groups, [
        [spelled(each.levels[each.codes[row]]) for each in by.values()] for row in first
    ]


def _ratio_intervals(counts: Floats, may_lead: Mask) -> tuple[Floats, Floats]:
    """By group and label, both ends. A pair's is on the log scale, with a half added to each count.

    Which group has the highest share is itself uncertain. So the ratio is the least of those with
    every other group, and its upper end allows for having picked the least (Bonferroni).
    """
    rows = counts.sum(axis=1, keepdims=True)
    logs, variances = np.log((counts + 0.5) / (rows + 0.5)), 1 / (counts + 0.5) - 1 / (rows + 0.5)
    gaps, errors = logs[:, None] - logs, np.sqrt(variances[:, None] + variances)
    errors[np.diag_indices(len(counts))] = 0
    errors[:, (rows[:, 0] == 0) | ~may_lead] = np.nan
    z = normal_quantile(1 - 0.05 / max(len(counts) - 1, 1))
    low, high = (np.exp(np.fmin.reduce(gaps + way * errors, axis=1)) for way in (-Z_95, z))
    return low, high


def group_notices(groups: Mapping[str, GroupResult]) -> Iterator[Notice]:
    checks = {name: each.certificate_check for name, each in groups.items()}
    if broken := [name for name, check in checks.items() if check and check.broken]:
        message = (
            f"an error rate is above its target within {listed(broken)}. "
            "The certificate bounds only the rate over all rows"
        )
        yield Notice(code="broken_in_group", message=message)
