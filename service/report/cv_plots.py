"""The plots of a cross-validation's report."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from logitd.core.evaluation.crossval import CrossValidation
from logitd.service.report.canvas import INK, NEGATIVE, POSITIVE, Plot, legend_above, told_apart
from logitd.service.report.formats import percent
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
    axes.axhline(result.accuracy, color=INK, label=f"mean {percent(result.accuracy)}")
    step = math.ceil(len(result.fold_results) / 10)
    names = told_apart([each.name for each in result.fold_results[::step]], 12)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 45 else {}
    axes.set_xticks(range(0, len(result.fold_results), step), names, fontsize=9, **slant)
    if slant:
        axes.set_position((0.14, 0.24, 0.82, 0.66))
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
    axes.set(xlabel="rows decided", ylabel="error among them", xlim=(-0.02, 1.02))
    top = max(axes.get_ylim()[1], 1e-3)
    axes.set_ylim(-0.04 * top, top)
