"""Whether the rows that have an outcome are a fair sample of those that a model scores.

Often they are not: only an accepted loan can default. Such rows still show the error rate of the
label that they all have, and the calibration at their own scores. They show little else.
"""

import math
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask, ratio
from logitd.core.data.dependence import effective_rows
from logitd.core.data.rows import Features, Rows
from logitd.core.evaluation.metrics import Metrics, wilson_interval
from logitd.core.schema import Notice
from logitd.core.threshold_options import Band
from logitd.core.thresholds.bands import LABELS

_UNDECIDED = LABELS.index("undecided")
_SCORE_BANDS = 5
# Rows lack outcomes if their share with one is surely under this much of the best share.
_FAIR_SHARE, _SURELY = 0.9, 2.5
# A label is absent if so few of its rows would hardly ever come by chance.
_BY_CHANCE = 1e-6
# Four times as many rows reach four times as far if they lie evenly, and 1.5 times in a tail.
_NEAREST, _EVEN = 20, 2.1
# A label is rare if it surely has under this much of its usual share, against the others'.
_RARE = 0.75
# Bounded scores end abruptly by themselves. So away from a threshold, a label must have under this
# much of its usual share, and that share must be large enough to matter.
_NEARLY_GONE, _MATTERS = 0.4, 0.05
# Scores are lumpy if they lie this many times as thinly somewhere as on both sides of it.
_VALLEY = 6
# Every lump ends abruptly, so among lumps only a label that has under this much is cut off.
_GONE = 0.1
# Beside a threshold, a smooth tail leaves its thin side more than this share of the rows.
_SMOOTH_SHARE, _THIN_ROWS = 0.4, 100
_CLIFF_ROWS = 100
_SUPPORTED = ("confusion", "calibration_", "observed_over_expected")


@dataclass(frozen=True)
class Selection:
    #: By position in the input: the rows with no outcome, where having one is no matter of chance.
    pending: Mask
    #: The codes of the labels whose rows were left out, all or in part.
    scarce: list[int]

    def supported[M: Metrics, X: Features](
        self, metrics: M, rows: Rows[X], labels: Ints | None
    ) -> M:
        """`metrics` without what these rows can't show. `rows` include those with no outcome.

        `labels` are by position in the input, and None if they are not those that chose the rows.
        """
        changes: dict[str, float | None] = {
            name: None for name in type(metrics).model_fields if not name.startswith(_SUPPORTED)
        }
        if labels is not None:
            decided = labels[rows.positions] != _UNDECIDED
            if not self.scarce:
                changes["coverage"] = ratio(rows.repeats @ decided, rows.repeats.sum())
            if set(self.scarce) <= {_UNDECIDED} and not self.pending[rows.positions][decided].any():
                changes = {k: v for k, v in changes.items() if not k.startswith("decided_accuracy")}
        return metrics.updated(**changes)

    def notice(self) -> Notice:
        cause = f"{self.pending.sum():,} rows lack an outcome, which goes with their label or score"
        if self.scarce:
            names = " or ".join(LABELS[code] for code in self.scarce)
            cause = f"far fewer rows here are labelled {names} than usual, and they end abruptly"
        message = (
            f"{cause}, as when only accepted cases have an outcome. Figures that need all kinds of "
            "row, such as the AUC, are null. If you checked a random share of the others, send "
            "those rows alone, with sampling weights"
        )
        return Notice(code="outcomes_selected", message=message)


def selection_of[X: Features](
    rows: Rows[X], chances: Floats, labels: Ints, band: Band | None, usual: Floats | None
) -> Selection | None:
    """`rows` have the sign 0 where they lack an outcome, and the arrays are by their positions.

    `usual` holds the labels' usual shares under this band, if they are known.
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
    shares = np.bincount(own_labels, rows.repeats, len(LABELS)) / rows.repeats.sum()
    scarce = [] if usual is None else _scarce(own_chances, shares, worth, band, usual)
    return Selection(pending, scarce) if scarce or pending.any() else None


def usual_shares(metrics: Metrics, band: Band | None) -> Floats:
    """Of each label, among the rows that a model was measured on."""
    by_class = [dict(each) for each in (metrics.confusion.negative, metrics.confusion.positive)]
    counts = np.array([sum(each[label] for each in by_class) for label in LABELS], float)
    if metrics.coverage is None:
        # The model was revised on selected rows itself, and so does not know its own shares.
        given = [band.down is not None, band.up != band.down, band.up is not None] if band else []
        counts = np.array(given or [True, False, True], float)
    return np.asarray(counts / (counts.sum() or 1))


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


def _scarce(
    chances: Floats, shares: Floats, rows: float, band: Band | None, usual: Floats
) -> list[int]:
    """Drift too can make a label rare, but then the rows thin out smoothly at its threshold."""
    low, high = np.array([wilson_interval(share, rows, _SURELY) for share in shares]).T
    is_due = rows * usual > -math.log(_BY_CHANCE)
    best = (low[is_due] / usual[is_due]).max(initial=0)
    kept = np.where(is_due, high / np.maximum(best * usual, 1e-300), 1)
    is_rare = is_due & ((shares == 0) | (kept < _RARE))
    if not is_rare.any():
        return []
    rising = np.sort(chances[(chances > 0) & (chances < 1)])
    logits = np.log(rising / (1 - rising))
    cuts = rising.searchsorted([band.down or 0, band.up or 1] if band else [])
    # Where each row has its own costs, no one threshold could show an abrupt end.
    if band is None or any(map(_is_lumpy, np.split(logits, cuts))):
        is_cut_off = (is_rare & ((kept < _GONE) | (shares == 0)) & (usual > _MATTERS)).any()
    else:
        # Outcomes come late, so an earlier version's threshold may have chosen these rows.
        is_gone = (kept < _NEARLY_GONE) & (usual > _MATTERS)
        is_cut_off = (
            (is_rare[_UNDECIDED] and not shares[_UNDECIDED])
            or _ends_at_a_threshold(chances, band, is_rare)
            or (is_gone[1:].any() and _has_a_cliff(logits))
            or (is_gone[:-1].any() and _has_a_cliff(-logits[::-1]))
        )
    return np.flatnonzero(is_rare).tolist() if is_cut_off else []


def _is_lumpy(rising: Floats) -> bool:
    rows = max(len(rising) // 20, _NEAREST)
    widths = rising[rows:] - rising[:-rows]
    narrowest = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    return bool((widths > _VALLEY * np.maximum(*narrowest)).any())


def _ends_at_a_threshold(chances: Floats, band: Band, is_rare: Mask) -> bool:
    has_middle = int(band.up != band.down)
    for cut, below, above in ((band.down, 0, 2 - has_middle), (band.up, has_middle, 2)):
        if cut is not None:
            lower = np.sort(cut - chances[chances < cut])
            upper = np.sort(chances[chances >= cut] - cut)
            if (is_rare[below] and _drops(upper, lower)) or (
                is_rare[above] and _drops(lower, upper)
            ):
                return True
    return False


def _has_a_cliff(rising: Floats) -> bool:
    """Whether rows that lie evenly up to some score all but end there."""
    if (rows := min(len(rising) // 10, _CLIFF_ROWS)) < 2 * _NEAREST:
        return False
    ends, starts = rising[rows:], rising[:-rows]
    widths = ends - starts
    before = rising.searchsorted(starts) - rising.searchsorted(starts - widths)
    after = rising.searchsorted(ends + widths, "right") - rising.searchsorted(ends, "right")
    return bool(((2 * before > rows) & (before < 1.75 * rows) & (5 * after < rows)).any())


def _drops(thick: Floats, thin: Floats) -> bool:
    """Whether the rows' density jumps at a threshold. Both hold rising distances from it."""
    # Rows that were cut off lie evenly up to the threshold. A tail's rows crowd far from it.
    few = min(len(thick) // 8, _NEAREST)
    if few <= 2 or thick[4 * few] <= _EVEN * thick[few]:
        return False
    if not len(thin):
        return True
    few = min(len(thin) // 4 + 1, _THIN_ROWS)
    near = few + int(thick.searchsorted(thin[few - 1]))
    return bool(wilson_interval(few / near, near, _SURELY)[1] < _SMOOTH_SHARE)
