"""A revised model's metrics: from new rows, or from its parent's histogram of scores."""

import numpy as np

from logitd.core.arrays import ratio
from logitd.core.data.table import Dataset
from logitd.core.evaluation.metrics import label_metrics, metrics_of
from logitd.core.evaluation.plot_data import scores_of
from logitd.core.model.document import Model
from logitd.core.model.outcomes import Outcomes
from logitd.core.model.predict import score
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability


def measured_on(model: Model, data: Dataset, outcomes: Outcomes) -> Model:
    scored, rule = score(model.scoring.scorer, data, None), model.scoring.rule
    total = outcomes.tally(scored, rule)
    ranking = total.ranking()
    labels = rule.labels(probability(scored.logits), scored.withheld, data.costs)
    return model.noting(
        metrics=outcomes.supported(
            metrics_of(total, ranking), labels if outcomes.has_all_labels else None
        ),
        scores=None if outcomes.selection else scores_of(ranking, total.withheld),
        measured_on="revision",
    )


def measured_by_histogram(model: Model, notices: list[Notice]) -> Model:
    """A model keeps no rows. Its histogram gives their labels exactly for a cut on an edge."""
    report, band = model.report, model.scoring.thresholds
    if report.scores is None or band is None:
        unknown = label_metrics(np.zeros((2, 3)))
        return model.noting(metrics=report.metrics.changed(**unknown, cost=None))
    bins = report.scores.by_probability
    cuts = [band.down or 0, 1 if band.up is None else band.up, 1]
    below = np.array(
        [np.interp(cuts, bins.edges, np.cumsum([0, *each])) for each in report.scores.decidable()]
    )
    counts = np.diff(below, prepend=0)
    for own, old in zip(
        counts, (report.metrics.confusion.negative, report.metrics.confusion.positive), strict=True
    ):
        own[1] += max(
            old.negative + old.undecided + old.positive - own.sum(), 0
        )  # The unscored and the withheld rows.
    if report.measured_on != "training" or not np.isin(np.round(cuts, 12), bins.edges).all():
        message = "`metrics` at these thresholds are estimated from a histogram of the scores"
        notices.append(Notice(code="metrics_estimated", message=message))
    cost = None
    if prices := model.scoring.rule.prices({}):
        is_event, labels = np.divmod(np.arange(6), 3)
        cost = ratio(float(counts.ravel() @ prices.incurred(labels, is_event > 0)), counts.sum())
    return model.noting(metrics=report.metrics.updated(**label_metrics(counts.round(6)), cost=cost))
