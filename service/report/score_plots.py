"""Plots of how well scores tell the classes apart. Both reports have them."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from logitd.core.data.outcome import Classes
from logitd.core.evaluation.metrics import Metrics
from logitd.core.evaluation.plot_data import Scores
from logitd.core.solvers.likelihood import RowTerms, log_odds
from logitd.core.threshold_options import Band
from logitd.service.report import formats
from logitd.service.report.canvas import (
    INK,
    NEGATIVE,
    POSITIVE,
    UNDECIDED,
    Plot,
    label_probabilities,
    legend_above,
    shown,
    told_apart,
)


@dataclass(frozen=True)
class ScorePlots:
    scores: Scores
    metrics: Metrics
    classes: Classes
    band: Band | None

    def all(self) -> dict[str, Plot]:
        return {
            "scores": Plot(
                "Scores by class",
                "Rows in the grey band go to a person." * bool(self.band),
                self._scores,
            ),
            "confusion": Plot(
                "Confusion table", "True class against the label given.", self._confusion
            ),
            "roc": Plot("ROC curve", "The nearer the top left, the better the ranking.", self._roc),
            "calibration": Plot(
                "Calibration",
                "Rows in tenths. On the diagonal, probabilities mean what they say.",
                self._calibration,
            ),
        }

    def _names(self) -> tuple[str, str]:
        return (
            f"negative: {shown(self.classes.names[0], 14)}",
            f"positive: {shown(self.classes.names[1], 14)}",
        )

    def _shade_undecided(self, axes: Axes, low: float, high: float) -> None:
        if band := self.band:
            cuts = np.clip([band.down or 0, 1 if band.up is None else band.up], 1e-15, 1 - 1e-15)
            axes.axvspan(
                *np.clip([log_odds(cut) for cut in cuts], low, high),
                color=UNDECIDED,
                alpha=0.18,
                zorder=0,
            )

    def _shares(self, axes: Axes) -> None:
        """Each class as shares of its own rows, so that a rare one shows."""
        bins = self.scores.by_logit
        for counts, colour, name in zip(
            (bins.negative, bins.positive), (NEGATIVE, POSITIVE), self._names(), strict=True
        ):
            axes.stairs(
                np.divide(counts, sum(counts) or 1),
                bins.edges,
                fill=True,
                alpha=0.55,
                color=colour,
                label=name,
            )

    def _scores(self, axes: Axes) -> None:
        low, high = self.scores.by_logit.edges[0] - 0.05, self.scores.by_logit.edges[-1] + 0.05
        self._shares(axes)
        self._shade_undecided(axes, low, high)
        label_probabilities(axes, low, high)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylabel("share of the class")
        legend_above(axes)

    def _confusion(self, axes: Axes) -> None:
        labels, table = ["negative", "undecided", "positive"], self.metrics.confusion
        counts = np.array(
            [[getattr(row, label) for label in labels] for row in (table.negative, table.positive)],
            float,
        )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        axes.pcolormesh(
            np.arange(4) - 0.5,
            np.arange(3) - 0.5,
            shares,
            cmap="Blues",
            vmin=0,
            vmax=1,
            edgecolors="white",
        )
        for (row, column), count in np.ndenumerate(counts):
            text = f"{formats.count(count)}\n{formats.percent(shares[row, column])}"
            axes.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                color="white" if shares[row, column] > 0.55 else INK,
            )
        axes.set_xticks(range(3), labels)
        axes.set_yticks(
            range(2),
            told_apart(list(self.classes.names), 16),
            rotation=90,
            va="center",
        )
        axes.set(xlabel="label given", ylabel="true class", frame_on=False)

    def _roc(self, axes: Axes) -> None:
        auc = "undefined" if self.metrics.auc is None else formats.number(self.metrics.auc)
        axes.plot([0, 1], [0, 1], ":", color=UNDECIDED)
        axes.plot(*np.reshape(self.scores.roc, (-1, 2)).T, color=INK, label=f"AUC {auc}")
        axes.set(xlabel="false positive rate", ylabel="true positive rate")
        legend_above(axes)

    def _calibration(self, axes: Axes) -> None:
        points = np.reshape(self.scores.calibration, (-1, 2))
        top = min(1.0, 1.1 * points.max(initial=1e-9))
        axes.plot([0, top], [0, top], ":", color=UNDECIDED)
        axes.plot(*points.T, "o-", color=INK, markersize=4)
        axes.set(xlabel="mean probability", ylabel="share truly positive")

    def class_loss(self, axes: Axes) -> None:
        bins = self.scores.by_logit
        logits = np.linspace(min(bins.edges[0], -3), max(bins.edges[-1], 3), 100)
        axes.set_position((0.14, 0.4, 0.82, 0.5))
        under = axes.figure.add_axes((0.14, 0.14, 0.82, 0.22), sharex=axes)
        for sign, colour, name in zip((-1, 1), (NEGATIVE, POSITIVE), self._names(), strict=True):
            losses = RowTerms(logits, np.full(len(logits), sign), None).losses()
            axes.plot(logits, losses, color=colour, label=name)
        self._shares(under)
        for each in (axes, under):
            self._shade_undecided(each, logits[0], logits[-1])
        axes.tick_params(labelbottom=False)
        axes.set(ylabel="loss of one row")
        under.set(xlabel="logit", ylabel="share of\nthe class", yticks=[])
        legend_above(axes)
