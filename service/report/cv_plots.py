"""The plots of a cross-validation's report."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from logitd.core.evaluation.crossval import CrossValidation
from logitd.service.report.canvas import INK, NEGATIVE, POSITIVE, Plot, legend_above
from logitd.service.report.score_plots import ScorePlots


def cv_plots(result: CrossValidation) -> dict[str, Plot]:
    plots = {
        "folds": Plot(
            "Accuracy by fold", "An undecided row counts as wrong.", partial(_folds, result)
        ),
        "coverage": Plot(
            "Error against coverage",
            "As the band about 0.5 narrows, more rows are decided, and more of them wrongly.",
            partial(_coverage, result),
        ),
    }
    if result.scores:
        plots |= ScorePlots(result.scores, result.metrics, result.classes, result.thresholds).all()
    return plots


def _folds(result: CrossValidation, axes: Axes) -> None:
    axes.bar(range(len(result.fold_accuracy)), result.fold_accuracy, color=NEGATIVE, alpha=0.7)
    axes.axhline(result.accuracy, color=INK, label=f"mean {result.accuracy:.1%}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="fold", ylabel="accuracy", ylim=(0, 1.02))
    legend_above(axes)


def _coverage(result: CrossValidation, axes: Axes) -> None:
    points = np.array([(point.coverage, point.error) for point in result.curve], float)
    axes.plot(*points.T, ".-", color=INK, markersize=3)
    if result.decided_accuracy is not None and result.coverage is not None:
        axes.plot(
            result.coverage,
            1 - result.decided_accuracy,
            "o",
            color=POSITIVE,
            label="these thresholds",
        )
        legend_above(axes)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="rows decided", ylabel="error among them", xlim=(0, 1.02))
    axes.set_ylim(bottom=0)
