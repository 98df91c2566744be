"""Whether the rows that have an outcome are a fair sample of those that a model scores.

Often they are not: only an accepted loan can default. Such rows still show the error rate of the
label that they all have, and the calibration at their own scores. They show little else.
"""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask, ratio
from logitd.core.data.dependence import effective_rows
from logitd.core.data.rows import Rows, X
from logitd.core.evaluation.metrics import Metrics, wilson_interval
from logitd.core.options import Band
from logitd.core.schema import Notice
from logitd.core.thresholds.bands import LABELS

M = TypeVar("M", bound=Metrics)

_UNDECIDED = LABELS.index("undecided")
_SCORE_BANDS = 5
# Rows lack outcomes if their share with one is surely under this much of the best share.
_FAIR_SHARE, _SURELY = 0.9, 2.5
# A label is absent if so few of its rows would hardly ever come by chance.
_BY_CHANCE = 1e-6
# Rows were cut off at a threshold if so many of them lie right up against it.
_NEAREST = 20
_SUPPORTED = ("confusion", "calibration_", "observed_over_expected")


@dataclass(frozen=True)
class Selection:
    #: By position in the input: the rows with no outcome, where having one is no matter of chance.
    pending: Mask
    #: The codes of the labels that the model often gives, and that no row here has.
    absent: list[int]

    def supported(self, metrics: M, rows: Rows[X], labels: Ints | None) -> M:
        """`metrics` without what these rows can't show. `rows` include those with no outcome.

        `labels` are by position in the input, and None if they are not those that chose the rows.
        """
        changes: dict[str, float | None] = {
            name: None for name in type(metrics).model_fields if not name.startswith(_SUPPORTED)
        }
        if labels is not None:
            decided = labels[rows.positions] != _UNDECIDED
            if not self.absent:
                changes["coverage"] = ratio(rows.repeats @ decided, rows.repeats.sum())
            if set(self.absent) <= {_UNDECIDED} and not self.pending[rows.positions][decided].any():
                changes = {k: v for k, v in changes.items() if not k.startswith("decided_accuracy")}
        return metrics.model_copy(update=changes)

    def notice(self) -> Notice:
        cause = f"{self.pending.sum():,} rows lack an outcome, which goes with their label or score"
        if self.absent:
            names = " or ".join(LABELS[code] for code in self.absent)
            cause = f"no row here is labelled {names}, though the model often gives that label"
        message = (
            f"{cause}, as when only accepted cases have an outcome. Figures that need all kinds of "
            "row, such as the AUC, are null. If you checked a random share of the others, send "
            "those rows alone, with sampling weights"
        )
        return Notice(code="outcomes_selected", message=message)


def selection_of(
    rows: Rows[X], chances: Floats, labels: Ints, band: Band, usual: Metrics | None
) -> Selection | None:
    """`rows` have the sign 0 where they lack an outcome, and the arrays are by their positions.

    `usual` holds the model's own metrics under this band, if they are known.
    """
    # A blank row has neither a score nor an outcome, and is no case.
    if not (rows := rows.where((rows.sign != 0) | ~np.isnan(chances[rows.positions]))):
        return None
    worth = effective_rows(rows.counts, rows.subjects, are_counts=True)
    own_chances, own_labels = chances[rows.positions], labels[rows.positions]
    pending = np.zeros(len(labels), bool)
    if (lacks := rows.sign == 0).any():
        counts, scores = rows.counts * worth / rows.counts.sum(), np.nan_to_num(own_chances, nan=2)
        edges = np.quantile(scores, np.arange(1, _SCORE_BANDS) / _SCORE_BANDS)
        for cells in (own_labels, np.searchsorted(edges, scores)):
            pending[rows.positions[lacks & _is_short(cells, ~lacks, counts)]] = True
    absent = [] if usual is None else _absent(own_chances, own_labels, worth, band, usual)
    return Selection(pending, absent) if absent or pending.any() else None


def _is_short(cells: Ints, has_outcome: Mask, counts: Floats) -> Mask:
    """The rows of the cells that have far fewer outcomes than another has."""
    sizes, known = np.bincount(cells, counts), np.bincount(cells, counts * has_outcome)
    low, high = np.array(
        [
            wilson_interval(own / (size or 1), size, _SURELY)
            for own, size in zip(known, sizes, strict=True)
        ]
    ).T
    return np.asarray((high < _FAIR_SHARE * low.max())[cells])


def _absent(chances: Floats, labels: Ints, rows: float, band: Band, usual: Metrics) -> list[int]:
    """Drift too can empty a decided label, but then the rows thin out well before its threshold."""
    by_class = [dict(each) for each in (usual.confusion.negative, usual.confusion.positive)]
    counts = np.array([sum(each[label] for each in by_class) for label in LABELS], float)
    shares = counts / (counts.sum() or 1)
    if usual.coverage is None and band.up != band.down:
        # The model was revised on such rows itself, and so does not know its own shares.
        shares[_UNDECIDED] = 0.1
    is_due = rows * shares > -math.log(_BY_CHANCE)
    unseen = np.flatnonzero(is_due & (np.bincount(labels, minlength=len(LABELS)) == 0)).tolist()
    cuts = band.down, None, band.up
    if _UNDECIDED in unseen or any(_ends_abruptly(chances, cuts[code]) for code in unseen):
        return list(unseen)
    return []


def _ends_abruptly(chances: Floats, cut: float | None) -> bool:
    distances = np.sort(np.abs(chances - (math.nan if cut is None else cut)))[:_NEAREST]
    return len(distances) == _NEAREST and bool(4 * distances[0] < distances[-1])
