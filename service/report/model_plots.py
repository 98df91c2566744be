"""The plots of a model's report."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from logitd.core.data.table import Table
from logitd.core.estimators.estimate import PenaltyPath
from logitd.core.evaluation.plot_data import Plane
from logitd.core.model.document import Model, Summary
from logitd.core.solvers.likelihood import probability
from logitd.core.threshold_options import Band
from logitd.service.report.canvas import (
    INK,
    NEGATIVE,
    POSITIVE,
    UNDECIDED,
    Plot,
    legend_above,
    log_ticks,
    shown,
    told_apart,
)
from logitd.service.report.formats import number
from logitd.service.report.odds_plot import odds_plot
from logitd.service.report.score_plots import ScorePlots


def model_plots(model: Model) -> dict[str, Plot]:
    summary, plane, inputs = model.summary, model.report.plane, model.scoring.layout.inputs
    plots = {}
    if summary.estimator != "additive":
        plots["odds_ratios"] = odds_plot(model)
    if plane and len(inputs.numbers) == 2 and not inputs.kinds:
        caption = (
            "Dots show where each class lies. The lines are the thresholds, and grey is undecided."
        )
        if summary.thresholds is None:
            caption = "Dots show where each class lies. The line is at a probability of a half."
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


def _boundary(model: Model, plane: Plane, axes: Axes) -> None:
    summary, side = model.summary, math.isqrt(len(plane.positive))
    middles = (np.arange(side) + 0.5) / side
    x, y = (low + middles * (high - low) for low, high in (plane.x_range, plane.y_range))
    for counts, colour, name, nudge in (
        (plane.negative, NEGATIVE, summary.classes.names[0], -0.15),
        (plane.positive, POSITIVE, summary.classes.names[1], 0.15),
    ):
        grid = np.reshape(counts, (side, side))
        i, j = np.nonzero(grid)
        # Few sizes keep the SVG small, and the nudge keeps one class from hiding the other.
        sizes = np.ceil(5 * np.sqrt(grid[i, j] / max(grid.max(), 1e-300)))
        for size in np.unique(sizes):
            at, label = sizes == size, f" {shown(name, 24)}" if size == sizes.max() else None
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
    given = summary.thresholds or Band(up=0.5, down=0.5)
    band = [given.down or -1, 2 if given.up is None else given.up]
    if band[0] < band[1]:
        axes.contourf(*mesh, chances, band, colors=[UNDECIDED], alpha=0.18, zorder=0)
    if cuts := sorted({cut for cut in band if 0 < cut < 1}):
        lines = axes.contour(*mesh, chances, cuts, colors=[INK], linewidths=1.2)
        axes.clabel(lines, fmt=number, fontsize=9)
    axes.set(**dict(zip(("xlabel", "ylabel"), told_apart(summary.features), strict=True)))
    legend_above(axes)


def _loss(summary: Summary, axes: Axes) -> None:
    losses = np.array(summary.convergence.loss_history, float)
    steps = np.linspace(0, summary.convergence.iterations, len(losses))
    axes.plot(steps, losses, "o-" if len(losses) < 40 else "-", color=INK, markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set(xlabel="iteration", ylabel="loss")
    axes.set_position((0.19, 0.14, 0.77, 0.76))


def _path(path: PenaltyPath, chosen: float, axes: Axes) -> None:
    loss, error = np.array(path.log_loss), np.array(path.log_loss_std_error)
    axes.fill_between(path.strengths, loss - error, loss + error, color=UNDECIDED, alpha=0.25)
    axes.plot(path.strengths, loss, color=INK)
    axes.axvline(chosen, color=POSITIVE, label=f"chosen: {chosen:.3g}")
    axes.set(xscale="log", xlabel="strength", ylabel="held-out log loss")
    ticks = log_ticks(*axes.get_xlim())
    axes.set_xticks(ticks, [f"{each:g}" for each in ticks])
    axes.minorticks_off()
    legend_above(axes)
