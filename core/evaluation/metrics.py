"""The one set of metrics, from tallies that add up over parts and folds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, Mask, finite, ratio
from logitd.core.data.rows import Features, Rows
from logitd.core.data.spelling import plain
from logitd.core.evaluation.ranking import BINNED, EXACT, Ranking
from logitd.core.evaluation.reliability import calibration_line
from logitd.core.inference.wald import Z_95
from logitd.core.schema import Tolerant, Whole
from logitd.core.solvers.likelihood import RowTerms, probability
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.rule import Rule


class LabelCounts(Tolerant):
    positive: Whole | float
    negative: Whole | float
    undecided: Whole | float


def label_counts(counts: Sequence[float]) -> LabelCounts:
    """`counts` are in the order of LABELS."""
    return LabelCounts(
        **{label: plain(float(count)) for label, count in zip(LABELS, counts, strict=True)}
    )


class Confusion(Tolerant):
    """By true class, then by label given."""

    positive: LabelCounts
    negative: LabelCounts


class Metrics(Tolerant):
    accuracy: float | None = Field(description="An undecided row counts as wrong")
    coverage: float | None = Field(description="The share of rows decided")
    decided_accuracy: float | None
    binary_accuracy: float | None = Field(description="With one cut, at 0.5")
    confusion: Confusion
    missed: float | None = Field(None, description="The share of positive rows labelled negative")
    false_alarms: float | None = Field(None, description="Of negative rows, labelled positive")
    cost: float | None = Field(None, description="The mean, where the thresholds have `costs`")
    auc: float | None
    log_loss: float | None
    brier: float | None
    auc_ci: tuple[float, float] | None = Field(None, description="95%, by DeLong's method")
    calibration_intercept: float | None = None
    calibration_slope: float | None = None


class Tally(NamedTuple):
    #: Weights by true class (negative first) and by label.
    confusion: Floats
    #: Over the scored rows: their weight, that of those right at 0.5, log loss, squared error.
    sums: Floats
    #: Over the rows whose cost is known: their weight, and that cost.
    costs: Floats
    unscored_rows: float
    withheld_rows: float
    #: The rows that any band would withhold, which are among the scored ones.
    withheld: list[Ranking]
    #: The scored rows' logits, signs and weights; or, where rows can't be gathered, their bins.
    scores: list[tuple[Floats, Floats, Floats | None]] | Ranking

    def ranking(self) -> Ranking:
        if isinstance(self.scores, Ranking):
            return self.scores
        logits, signs, weights = zip(*self.scores, strict=True)
        all_weights = None if weights[0] is None else np.concatenate(weights)
        return Ranking.of(np.concatenate(logits), np.concatenate(signs), all_weights, EXACT)


def tally[X: Features](
    rows: Rows[X], logit: Floats, rule: Rule, withheld: Mask | None = None, *, exact: bool
) -> Tally:
    """A NaN logit is an unscored row."""
    sign, weights, chance, grid = (
        rows.sign,
        rows.weights,
        probability(logit),
        EXACT if exact else BINNED,
    )
    unlike_training, withheld = withheld, rule.withheld(logit, withheld, rows.costs)
    labels, costs = rule.labels(chance, withheld, rows.costs), np.zeros(2)
    if prices := rule.prices(rows.costs):
        incurred = prices.incurred(labels, sign > 0)
        costs = np.array([~np.isnan(incurred), np.nan_to_num(incurred)]) @ rows.repeats
    confusion = np.bincount(labels + 3 * (sign > 0), weights, 6).reshape(2, 3).astype(float)
    unscored_rows, withheld_rows, held = 0.0, 0.0, []
    if withheld is not None and withheld.any():
        withheld_rows = float(rows.counts @ withheld)
    if (own := unlike_training) is not None and own.any():
        held = [Ranking.of(logit[own], sign[own], rows.repeats[own], grid)]
    if (unscored := np.isnan(logit)).any():
        unscored_rows, scored = float(rows.counts @ unscored), ~unscored
        logit, sign, chance = logit[scored], sign[scored], chance[scored]
        weights = None if weights is None else weights[scored]
    repeats = np.ones(len(logit)) if weights is None else weights
    terms = RowTerms(logit, sign, weights)
    right = (chance >= 0.5) == (sign > 0)
    sums = np.array([repeats.sum(), repeats @ right, terms.loss(), repeats @ terms.miss() ** 2])
    scores = [(logit, sign, weights)] if exact else Ranking.of(logit, sign, weights, grid)
    return Tally(confusion, sums, costs, unscored_rows, withheld_rows, held, scores)


def label_metrics(counts: Floats) -> dict[str, Any]:
    """The metrics that depend on the thresholds, from a Tally's `confusion`."""
    rows, decided, right = counts.sum(), counts[:, ::2].sum(), counts[0, 0] + counts[1, 2]
    negative, positive = map(label_counts, counts.tolist())
    return {
        "accuracy": ratio(right, rows),
        "coverage": ratio(decided, rows),
        "decided_accuracy": ratio(right, decided),
        "confusion": Confusion(positive=positive, negative=negative),
        "missed": ratio(counts[1, 0], counts[1].sum()),
        "false_alarms": ratio(counts[0, 2], counts[0].sum()),
    }


def metrics_of(total: Tally, ranking: Ranking) -> Metrics:
    scored, right_at_half, loss, squared_error = total.sums
    return Metrics(
        **label_metrics(total.confusion),
        cost=ratio(total.costs[1], total.costs[0]),
        binary_accuracy=ratio(right_at_half, total.confusion.sum()),
        auc=finite(ranking.auc()),
        log_loss=ratio(loss, scored),
        brier=ratio(squared_error, scored),
    )


def held_out_metrics(total: Tally, ranking: Ranking, *, independent: bool = True) -> Metrics:
    """Adds what means something only on unseen rows. DeLong's interval needs independent ones."""
    metrics = metrics_of(total, ranking)
    line = calibration_line(ranking)
    intercept, slope = line.coef if line else (math.nan, math.nan)
    reach = Z_95 * ranking.auc_error() if independent else math.nan
    interval = None
    if metrics.auc is not None and math.isfinite(reach):
        interval = max(metrics.auc - reach, 0.0), min(metrics.auc + reach, 1.0)
    return metrics.updated(
        auc_ci=interval, calibration_intercept=finite(intercept), calibration_slope=finite(slope)
    )


def wilson_interval(share: float | None, rows: float, z: float = Z_95) -> Floats:
    if share is None:
        return np.full(2, np.nan)
    reach = z * np.sqrt(max(share * (1 - share), 0) * rows + z**2 / 4)
    ends = (share * rows + z**2 / 2 + np.array([-reach, reach])) / (rows + z**2)
    return np.asarray(np.clip(ends, 0, 1))
