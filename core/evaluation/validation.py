"""What a validation on new rows adds to the usual metrics: intervals, gains and net benefit."""

from typing import Annotated

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, finite, ratio
from logitd.core.evaluation.metrics import Metrics, Tally, held_out_metrics, wilson_interval
from logitd.core.evaluation.plot_data import CUTS
from logitd.core.evaluation.ranking import Ranking
from logitd.core.evaluation.reliability import calibration_line, calibration_shift
from logitd.core.inference.wald import Z_95
from logitd.core.schema import Tolerant
from logitd.core.solvers.likelihood import RowTerms, log_odds, probability

Interval95 = Annotated[tuple[float, float] | None, Field(description="95%, for independent rows")]
_TENTHS = np.arange(11) / 10


class ValidationMetrics(Metrics):
    ks: float | None = Field(description="The largest gap between the classes' distributions")
    average_precision: float | None
    event_rate: float | None
    observed_over_expected: float | None = Field(
        description="Events, over their probabilities' sum"
    )
    calibration_in_the_large: float | None = Field(
        None, description="What the logit would have to be shifted by"
    )
    sensitivity: float | None = Field(None, description="Of all positive rows, undecided ones too")
    specificity: float | None = Field(None, description="Of all negative rows, undecided ones too")
    positive_predictive_value: float | None = None
    negative_predictive_value: float | None = None
    missed_ci: Interval95 = None
    false_alarms_ci: Interval95 = None
    sensitivity_ci: Interval95 = None
    specificity_ci: Interval95 = None
    positive_predictive_value_ci: Interval95 = None
    negative_predictive_value_ci: Interval95 = None
    calibration_in_the_large_ci: Interval95 = None
    accuracy_ci: Interval95 = None
    coverage_ci: Interval95 = None
    decided_accuracy_ci: Interval95 = None
    binary_accuracy_ci: Interval95 = None
    event_rate_ci: Interval95 = None
    log_loss_ci: Interval95 = None
    brier_ci: Interval95 = None
    average_precision_ci: Interval95 = None
    observed_over_expected_ci: Interval95 = None
    calibration_intercept_ci: Interval95 = None
    calibration_slope_ci: Interval95 = None


class Gain(Tolerant):
    """A tenth of the scored rows, the highest probabilities first. Ties are shared out."""

    share_of_rows: float = Field(description="With the tenths before it")
    rows: float
    events: float
    event_rate: float
    lowest_probability: float
    share_of_events: float | None = Field(description="With the tenths before it")
    lift: float | None


class NetBenefit(Tolerant):
    """True positives for each row, less false ones at the threshold's odds (Vickers and Elkin)."""

    threshold: float
    model: float
    all_positive: float


def validation_metrics(total: Tally, ranking: Ranking, *, independent: bool) -> ValidationMetrics:
    usual = held_out_metrics(total, ranking, independent=independent)
    (negatives, events), running = ranking.running[:, -1], ranking.running
    flagged, caught = running[:, -1].sum() - running[:, :-1].sum(axis=0), events - running[1, :-1]
    shift, counts = calibration_shift(ranking), total.confusion
    metrics = ValidationMetrics(
        **dict(usual),
        calibration_in_the_large=float(shift.coef[0]) if shift else None,
        sensitivity=ratio(counts[1, 2], counts[1].sum()),
        specificity=ratio(counts[0, 0], counts[0].sum()),
        positive_predictive_value=ratio(counts[1, 2], counts[:, 2].sum()),
        negative_predictive_value=ratio(counts[0, 0], counts[:, 0].sum()),
        ks=finite(np.abs(running[0] / negatives - running[1] / events).max()),
        average_precision=ratio(ranking.positive @ (caught / np.maximum(flagged, 1e-300)), events),
        event_rate=ratio(total.confusion[1].sum(), total.confusion.sum()),
        observed_over_expected=ratio(
            events, float((ranking.negative + ranking.positive) @ ranking.probabilities)
        ),
    )
    if not independent:
        return metrics
    intervals = _intervals(metrics, total, ranking)
    if shift:
        reach = Z_95 * np.sqrt(shift.covariance[0, 0])
        intervals["calibration_in_the_large"] = shift.coef[0] + np.array([-reach, reach])
    known = {
        f"{name}_ci": (float(ends[0]), float(ends[1]))
        for name, ends in intervals.items()
        if np.isfinite(ends).all()
    }
    return metrics.updated(**known)


def _intervals(metrics: ValidationMetrics, total: Tally, ranking: Ranking) -> dict[str, Floats]:
    counts = total.confusion
    (negatives, events), both_ways = ranking.running[:, -1], np.array([-Z_95, Z_95])
    shares_of = {
        ("accuracy", "coverage", "binary_accuracy", "event_rate"): counts,
        ("decided_accuracy",): counts[:, ::2],
        ("sensitivity", "missed"): counts[1],
        ("specificity", "false_alarms"): counts[0],
        ("positive_predictive_value",): counts[:, 2],
        ("negative_predictive_value",): counts[:, 0],
    }
    intervals = {
        name: wilson_interval(getattr(metrics, name), rows.sum())
        for names, rows in shares_of.items()
        for name in names
    }
    weights = np.concatenate([ranking.negative, ranking.positive])
    terms = RowTerms(np.tile(ranking.logits, 2), np.repeat([-1.0, 1.0], len(ranking.logits)), None)
    for name, values in (("log_loss", terms.losses()), ("brier", terms.miss() ** 2)):
        mean = weights @ values / weights.sum()
        error = np.sqrt(weights @ (values - mean) ** 2 / (weights.sum() * (weights.sum() - 1)))
        intervals[name] = np.maximum(mean + both_ways * error, 0)
    if (precision := metrics.average_precision) and precision < 1:
        # On the logit, as Boyd, Eng and Page (2013) advise.
        error = 1 / np.sqrt(events * precision * (1 - precision))
        intervals["average_precision"] = probability(log_odds(precision) + both_ways * error)
    if metrics.observed_over_expected and negatives:
        error = np.sqrt(negatives / (negatives + events) / events)
        intervals["observed_over_expected"] = metrics.observed_over_expected * np.exp(
            both_ways * error
        )
    if line := calibration_line(ranking):
        ends = line.coef[:, None] + both_ways * np.sqrt(line.covariance.diagonal())[:, None]
        intervals["calibration_intercept"], intervals["calibration_slope"] = ends
    return intervals


def gains_of(ranking: Ranking) -> list[Gain]:
    if not len(ranking.logits):
        return []
    above = (ranking.running[:, -1:] - ranking.running)[:, ::-1]
    flagged, (rows, events) = above.sum(axis=0), (above[:, -1].sum(), above[1, -1])
    caught = np.interp(_TENTHS * rows, flagged, above[1])
    last = np.searchsorted(flagged, _TENTHS[1:] * rows * (1 - 1e-12))
    return [
        Gain(
            share_of_rows=_TENTHS[at + 1],
            rows=rows / 10,
            events=own,
            event_rate=own / (rows / 10),
            lowest_probability=ranking.probabilities[-last[at]],
            share_of_events=ratio(caught[at + 1], events),
            lift=ratio(10 * own, events),
        )
        for at, own in enumerate(np.diff(caught))
    ]


def net_benefit_of(ranking: Ranking) -> list[NetBenefit]:
    if not len(ranking.logits):
        return []
    thresholds, totals = CUTS[1:-1], ranking.running[:, -1:]
    odds = thresholds / (1 - thresholds)
    model, everyone = (
        (flagged[1] - odds * flagged[0]) / totals.sum()
        for flagged in (totals - ranking.below(thresholds), totals)
    )
    return [
        NetBenefit(threshold=cut, model=own, all_positive=other)
        for cut, own, other in zip(thresholds, model, everyone, strict=True)
    ]
