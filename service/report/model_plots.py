"""The plots of a model's report."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from logitd.core.data.table import Table
from logitd.core.estimators.estimate import PenaltyPath
from logitd.core.evaluation.plot_data import Plane
from logitd.core.features.layout import INTERCEPT
from logitd.core.model.document import Model, Summary
from logitd.core.solvers.likelihood import probability
from logitd.service.report.canvas import (
    INK,
    NEGATIVE,
    POSITIVE,
    UNDECIDED,
    Plot,
    label_margin,
    legend_above,
    shown,
)
from logitd.service.report.score_plots import ScorePlots

_MOST_RATIOS = 20
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")


def model_plots(model: Model) -> dict[str, Plot]:
    summary, plane, inputs = model.summary, model.report.plane, model.scoring.layout.inputs
    caption = f"Per unit, or against the reference level. At most the {_MOST_RATIOS} clearest."
    plots = {}
    if summary.estimator != "additive":
        plots["odds_ratios"] = Plot("Odds ratios", caption, partial(_odds_ratios, summary))
    if plane and len(inputs.numbers) == 2 and not inputs.categories:
        caption = "Dots count the rows nearby. The line is at 0.5, and the grey band is undecided."
        caption += " Drawn at an offset of 0." * bool(model.scoring.reading.offset)
        plots["boundary"] = Plot("Boundary", caption, partial(_boundary, model, plane))
    if summary.scores:
        scores = ScorePlots(summary.scores, summary.metrics, summary.classes, summary.thresholds)
        caption = "What a row of each class costs at each logit, and where the rows lie."
        plots |= scores.all() | {"class_loss": Plot("Loss by class", caption, scores.class_loss)}
    plots["loss"] = Plot("Loss by iteration", "What the solver minimised.", partial(_loss, summary))
    if summary.penalty and summary.penalty.path:
        draw = partial(_path, summary.penalty.path, summary.penalty.strength)
        plots["path"] = Plot(
            "Penalty path", "Held-out loss, with its standard error, by strength.", draw
        )
    return plots


def _odds_ratios(summary: Summary, axes: Axes) -> None:
    inference = summary.inference or {}
    slopes = {k: v for k, v in summary.coefficients.items() if v is not None and k != INTERCEPT}

    def evidence(name: str) -> float:
        found = inference.get(name)
        return abs(found.z or 0) if found else abs(slopes[name])

    strongest = set(sorted(slopes, key=evidence)[-_MOST_RATIOS:])
    names = [name for name in reversed(slopes) if name in strongest]
    for row, name in enumerate(names):
        found, colour = inference.get(name), POSITIVE if slopes[name] > 0 else NEGATIVE
        if found and None not in found.ci:
            axes.plot(np.exp(np.clip(np.array(found.ci), -20, 20)), [row, row], color=colour)
        axes.plot(math.exp(min(max(slopes[name], -20), 20)), row, "o", color=colour, markersize=4)
    axes.axvline(1, linestyle=":", color=UNDECIDED)
    axes.set_yticks(range(len(names)), [shown(name) for name in names], fontsize=8)
    axes.set(xscale="log", xlabel="odds ratio", ylim=(-0.7, len(names) - 0.3))
    low, high = axes.get_xlim()
    if high / low < 20:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.xaxis.set_minor_formatter(NullFormatter())
    margin = label_margin(axes)
    axes.set_position((margin, 0.14, 0.96 - margin, 0.83))


def _boundary(model: Model, plane: Plane, axes: Axes) -> None:
    summary, side = model.summary, math.isqrt(len(plane.positive))
    middles = (np.arange(side) + 0.5) / side
    x, y = (low + middles * (high - low) for low, high in (plane.x_range, plane.y_range))
    most = max(*plane.negative, *plane.positive, 1e-300)
    for counts, colour, name, nudge in (
        (plane.negative, NEGATIVE, summary.classes.negative, -0.15),
        (plane.positive, POSITIVE, summary.classes.positive, 0.15),
    ):
        grid = np.reshape(counts, (side, side))
        i, j = np.nonzero(grid)
        # Few sizes keep the SVG small, and the nudge keeps one class from hiding the other.
        sizes = np.ceil(5 * np.sqrt(grid[i, j] / most))
        for size in np.unique(sizes):
            at, label = sizes == size, f" {shown(name)}" if size == sizes.max() else None
            axes.plot(
                x[i[at]] + nudge * (x[1] - x[0]),
                y[j[at]],
                "o",
                markersize=size + 0.5,
                markeredgewidth=0,
                color=colour,
                alpha=0.75,
                label=label,
            )
    mesh = np.meshgrid(np.linspace(*plane.x_range, 80), np.linspace(*plane.y_range, 80))
    table = Table.of(summary.features, np.column_stack([each.ravel() for each in mesh]))
    chances = probability(model.scoring.predictor.score(table, None).logits).reshape(mesh[0].shape)
    band = [
        summary.thresholds.down or -1,
        2 if summary.thresholds.up is None else summary.thresholds.up,
    ]
    if band[0] < band[1]:
        axes.contourf(*mesh, chances, band, colors=[UNDECIDED], alpha=0.18, zorder=0)
    axes.contour(*mesh, chances, [0.5], colors=[INK], linewidths=1.2)
    axes.set(xlabel=shown(summary.features[0]), ylabel=shown(summary.features[1]))
    legend_above(axes)


def _loss(summary: Summary, axes: Axes) -> None:
    losses = np.array(summary.convergence.loss_history, float)
    steps = np.linspace(0, summary.convergence.iterations, len(losses))
    axes.plot(steps, losses, "o-" if len(losses) < 40 else "-", color=INK, markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="iteration", ylabel="loss")
    axes.set_position((0.19, 0.14, 0.77, 0.76))


def _path(path: PenaltyPath, chosen: float, axes: Axes) -> None:
    loss, error = np.array(path.log_loss), np.array(path.log_loss_std_error)
    axes.fill_between(path.strengths, loss - error, loss + error, color=UNDECIDED, alpha=0.25)
    axes.plot(path.strengths, loss, color=INK)
    axes.axvline(chosen, color=POSITIVE, label=f"chosen: {chosen:.3g}")
    axes.set(xscale="log", xlabel="strength", ylabel="held-out log loss")
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.xaxis.set_minor_formatter(NullFormatter())
    legend_above(axes)
