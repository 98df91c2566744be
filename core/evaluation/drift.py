"""Whether rows lie as the baseline's did. An alarm needs both size and significance."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Mask, finite, ratio
from logitd.core.data.spelling import plain
from logitd.core.errors import listed
from logitd.core.evaluation.baseline import Baseline, BaselineSource
from logitd.core.evaluation.slots import BIN_SLOTS, GAP_SLOT, UNKNOWN_SLOT, rows_in
from logitd.core.features.bins import Ranges
from logitd.core.features.inputs import Inputs
from logitd.core.schema import Notice, Tolerant
from logitd.core.solvers.likelihood import probability

# The usual mark of a shift that is worth a look.
LEAST_PSI = 0.1
# A rare flag can triple and stay under that mark. So it also counts if one bin's share doubles or
# halves, by at least one row in 200.
_LEAP, _LEAST_LEAP = 2, 0.005
# For all of a check's tests together. It is well under 1%, since sparse tables strain a G-test.
_LEVEL = 0.001


class BinShare(Tolerant):
    label: str
    share: float | None
    training_share: float | None


class Shift(Tolerant):
    psi: float | None = Field(description="The population stability index")
    p_value: float | None = Field(description="Of a two-sample G-test")
    moved: bool
    gaps: float | None = Field(description="The share of rows with a gap; for the score, unscored")
    training_gaps: float | None
    withheld: float | None = Field(description="The share that training says nothing about")
    training_withheld: float | None
    bins: list[BinShare] | None = None


class Drift(Tolerant):
    rows: int | float | None = Field(description="Null for a model that has no baseline")
    baseline: BaselineSource | None = Field(
        None, description="The rows that `training_` stands for"
    )
    moved: list[str] = Field([], description="The columns that moved, the furthest first")
    score: Shift | None = None
    columns: dict[str, Shift] = Field({})

    def what_moved(self) -> str:
        """In words. Empty if nothing did."""
        score = "the score" if self.score and self.score.moved else ""
        return " and ".join(filter(None, [listed(self.moved, 20), score]))


NO_BASELINE = Notice(
    code="no_baseline",
    message="this model is of format 1, and has no baseline to compare rows with. "
    "Fit it again, or revise it on recent rows",
)


def drift_notices(drift: Drift, where: str = "") -> Iterator[Notice]:
    if drift.rows is None:
        yield NO_BASELINE
    elif moved := drift.what_moved():
        message = (
            f"drift in {moved}: {where or f'these {drift.rows:,.0f} rows'} are unlike those of "
            f"the model's {drift.baseline}, so its figures and certificate may not hold for them"
        )
        yield Notice(code="drift", message=message)


@np.errstate(all="ignore")
def shifts_of(
    baseline: Baseline, counts: Floats, independent: float | None = None
) -> tuple[Floats, Floats, Mask]:
    """For each column and then the score: its PSI, its p-value, and whether it has moved.

    `independent` is how many rows the counts are worth, if that is not their number.
    """
    training, rows = baseline.counts(), rows_in(counts)
    trained = rows_in(training)
    old = _tested(_with_new_levels(baseline, training, counts)) * (baseline.rows / trained)
    new = _tested(counts) * (1 if independent is None else independent / (rows or 1))
    psi, p_values = _compared(old, new)
    if not baseline.tests_score:
        p_values[-1] = np.nan
    moved = ((psi >= LEAST_PSI) | _has_a_bin_leapt(old, new)) & (p_values < _LEVEL / len(psi))
    return psi, p_values, moved


def drift_of(baseline: Baseline, counts: Floats, independent: float | None = None) -> Drift:
    training, rows = baseline.counts(), rows_in(counts)
    trained, (psi, p_values, moved) = rows_in(training), shifts_of(baseline, counts, independent)
    *shifts, score = (
        Shift(
            psi=finite(psi[at]),
            p_value=finite(p_values[at]),
            moved=bool(moved[at]),
            gaps=ratio(counts[at, GAP_SLOT], rows),
            training_gaps=ratio(training[at, GAP_SLOT], trained),
            withheld=ratio(counts[at, UNKNOWN_SLOT], rows),
            training_withheld=ratio(training[at, UNKNOWN_SLOT], trained),
        )
        for at in range(len(psi))
    )
    names = [each.bins.column for each in baseline.columns]
    return Drift(
        rows=plain(rows),
        baseline=baseline.source,
        moved=[names[at] for at in np.argsort(-psi[:-1], kind="stable") if moved[at]],
        score=score,
        columns=dict(zip(names, shifts, strict=True)),
    )


def _with_new_levels(baseline: Baseline, training: Floats, counts: Floats) -> Floats:
    """A training row that is alone in its level is unseen to the others. So up to as many unseen
    levels are no surprise, and take those rows' place."""
    unseen = counts[:, UNKNOWN_SLOT] * rows_in(training) / (rows_in(counts) or 1)
    expected = training.copy()
    for own, each, excess in zip(
        expected, baseline.columns, unseen - training[:, UNKNOWN_SLOT], strict=False
    ):
        if excess > 0 and any(each.singles):
            singles = np.minimum(each.singles, own[: len(each.singles)]) * min(
                excess / sum(each.singles), 1
            )
            own[: len(singles)] -= singles
            own[UNKNOWN_SLOT] += singles.sum()
    return expected


def _tested(counts: Floats) -> Floats:
    """The score is compared over the scored rows. The columns account for the others."""
    result = counts.copy()
    result[-1, GAP_SLOT:] = 0
    return result


def _compared(old: Floats, new: Floats) -> tuple[Floats, Floats]:
    """For each row of counts, the PSI and the p-value."""
    from scipy.special import chdtrc, xlogy  # Slow to load.

    sizes = np.array([old, new]).sum(axis=2, keepdims=True)
    shares = np.array([old, new]) / sizes
    # An empty bin counts as half a row, unless the other side's share is smaller than that.
    before, after = np.where(shares > 0, shares, np.minimum(0.5 / sizes, shares[::-1]))
    psi = np.where(before == after, 0, (after - before) * np.log(after / before)).sum(axis=1)
    pooled = np.where(old + new > 0, (old + new) / sizes.sum(axis=0), 1)
    statistic = 2 * (xlogy(old, shares[0] / pooled) + xlogy(new, shares[1] / pooled)).sum(axis=1)
    degrees = np.maximum(np.count_nonzero(old + new, axis=1) - 1, 1)
    known = sizes.all(axis=(0, 2))
    return np.where(known, psi, np.nan), np.where(
        known, chdtrc(degrees, np.maximum(statistic, 0)), np.nan
    )


def _has_a_bin_leapt(old: Floats, new: Floats) -> Mask:
    shares = np.sort([each / each.sum(axis=1, keepdims=True) for each in (old, new)], axis=0)
    has_leapt = (shares[1] >= _LEAP * shares[0]) & (shares[1] - shares[0] >= _LEAST_LEAP)
    return np.asarray(has_leapt.any(axis=1))


def with_bins(drift: Drift, baseline: Baseline, counts: Floats, inputs: Inputs) -> Drift:
    """With each bin's shares, and the columns in the model's order."""
    training, rows = baseline.counts(), rows_in(counts)
    trained = rows_in(training)

    def detailed(shift: Shift, at: int, labels: list[str]) -> Shift:
        bins = [
            BinShare(
                label=label,
                share=ratio(counts[at, slot], rows),
                training_share=ratio(training[at, slot], trained),
            )
            for slot, label in enumerate(labels)
            if counts[at, slot] or training[at, slot]
        ]
        return shift.updated(bins=bins)

    places = {each.bins.column: (at, each.bins) for at, each in enumerate(baseline.columns)}
    columns = {
        name: detailed(
            drift.columns[name], places[name][0], places[name][1].labels(inputs)[:BIN_SLOTS]
        )
        for name in inputs.names
    }
    assert drift.score is not None and isinstance(baseline.score.bins, Ranges)
    edges = [f"{each:.3g}" for each in probability(np.array(baseline.score.bins.edges))]
    labels = [f"{low} to {high}" for low, high in pairwise(["0", *edges, "1"])]
    return drift.updated(columns=columns, score=detailed(drift.score, -1, labels))
