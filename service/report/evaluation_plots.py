"""The plots of an evaluation's report."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from logitd.core.evaluation.drift import LEAST_PSI, Drift, Shift
from logitd.core.evaluation.plot_data import Scores
from logitd.core.evaluation.reliability import CalibrationPoint
from logitd.core.evaluation.validation import Gain, NetBenefit
from logitd.core.model.evaluate import Evaluation
from logitd.core.model.subgroups import GroupResult
from logitd.service.report.canvas import (
    INK,
    NEGATIVE,
    POSITIVE,
    UNDECIDED,
    Plot,
    legend_above,
    name_rows,
    shown,
)
from logitd.service.report.formats import number
from logitd.service.report.score_plots import ScorePlots

_MOST_COLUMNS = 20
_MOST_GROUPS = 40
_MOST_SHIFTS = 6


def evaluation_plots(result: Evaluation) -> dict[str, Plot]:
    plots = {}
    if result.drift.score and result.drift.rows:
        caption = f"Orange has moved: past {LEAST_PSI}, and by more than chance."
        plots["drift"] = Plot("Drift by column", caption, partial(_psi, result.drift))
    if result.scores and result.metrics:
        plots |= ScorePlots(result.scores, result.metrics, result.classes, result.thresholds).all()
        if result.calibration:
            caption = "A smooth curve with its 95% band, and rows in tenths. The diagonal is ideal."
            plots["calibration"] = Plot(
                "Calibration", caption, partial(_calibration, result.calibration, result.scores)
            )
    if result.gains and result.gains[0].lift is not None:
        caption = "The share of all events that lies among the rows of highest probability."
        plots["gains"] = Plot("Gains", caption, partial(_gains, result.gains))
    if result.net_benefit and result.metrics and result.metrics.event_rate:
        caption = "Acting on the model pays at thresholds where it is above both other lines."
        plots["net_benefit"] = Plot(
            "Net benefit", caption, partial(_net_benefit, result.net_benefit)
        )
    if result.groups and result.metrics:
        caption = "Each group's events, over those that the model expects, with 95% intervals."
        by = ", ".join(result.by) if isinstance(result.by, list) else result.by
        plots["groups"] = Plot(f"By {shown(by)}", caption, partial(_groups, result.groups))
    return plots


def shift_plots(drift: Drift) -> dict[str, Plot]:
    """For what moved most."""
    shifts = [(shown(name, 200), drift.columns[name]) for name in drift.moved[:_MOST_SHIFTS]]
    if drift.score and drift.score.moved:
        shifts.append(("The probability", drift.score))
    return {
        f"shift_{rank}": Plot(
            title, f"PSI {number(shift.psi)}.", partial(_shift, shift, drift.baseline)
        )
        for rank, (title, shift) in enumerate(shifts, 1)
    }


def _psi(drift: Drift, axes: Axes) -> None:
    assert drift.score is not None
    names = sorted(drift.columns, key=lambda name: drift.columns[name].psi or 0)[-_MOST_COLUMNS:]
    shifts = [*(drift.columns[name] for name in names), drift.score]
    bars = axes.barh(
        range(len(shifts)),
        [each.psi or 0 for each in shifts],
        color=[POSITIVE if each.moved else UNDECIDED for each in shifts],
    )
    axes.bar_label(bars, [f"{each.psi or 0:.2f}" for each in shifts], padding=3, fontsize=9)
    axes.axvline(LEAST_PSI, linestyle=":", color=INK, linewidth=1)
    axes.set(
        xlabel="population stability index",
        xlim=(0, 1.15 * max(0.25, *(each.psi or 0 for each in shifts))),
    )
    name_rows(axes, [*names, "(the score)"])


def _shift(shift: Shift, baseline: str | None, axes: Axes) -> None:
    rows = [(each.label, each.training_share, each.share) for each in shift.bins or ()]
    rows += [
        row
        for row in (
            ("(gap)", shift.training_gaps, shift.gaps),
            ("(withheld)", shift.training_withheld, shift.withheld),
        )
        if row[1] or row[2]
    ]
    labels, before, after = zip(*reversed(rows), strict=True)
    places = np.arange(len(rows))
    axes.barh(places + 0.2, before, 0.4, color=UNDECIDED, label=baseline)
    axes.barh(places - 0.2, after, 0.4, color=POSITIVE, label="these rows")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("share of rows")
    name_rows(axes, labels, top=0.9)
    legend_above(axes)


def _calibration(curve: list[CalibrationPoint], scores: Scores, axes: Axes) -> None:
    given, observed = np.array([(each.probability, each.observed) for each in curve]).T
    tenths = np.reshape(scores.calibration, (-1, 2))
    top = min(1.0, 1.1 * max(given.max(), observed.max(), tenths.max()))
    if curve[0].ci:
        axes.fill_between(
            given, *np.array([each.ci for each in curve]).T, color=NEGATIVE, alpha=0.2, linewidth=0
        )
    axes.plot([0, top], [0, top], ":", color=UNDECIDED)
    axes.plot(given, observed, color=NEGATIVE)
    axes.plot(*tenths.T, "o", color=INK, markersize=4)
    limits = -0.02 * top, 1.02 * top
    axes.set(xlabel="probability", ylabel="share truly positive", xlim=limits, ylim=limits)


def _gains(gains: list[Gain], axes: Axes) -> None:
    points = np.array([(0, 0), *((each.share_of_rows, each.share_of_events) for each in gains)])
    axes.plot([0, 1], [0, 1], ":", color=UNDECIDED)
    axes.plot(*points.T, "o-", color=INK, markersize=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="rows, the highest probabilities first", ylabel="events")


def _net_benefit(curve: list[NetBenefit], axes: Axes) -> None:
    cuts, model, everyone = np.array(
        [(each.threshold, each.model, each.all_positive) for each in curve]
    ).T
    top = max(model.max(), everyone.max(), 1e-9)
    axes.plot(cuts, model, color=INK, label="the model")
    axes.plot(cuts, everyone, color=POSITIVE, linewidth=1, label="all positive")
    axes.axhline(0, color=NEGATIVE, linewidth=1, label="all negative")
    # With rare events, nothing happens at high thresholds.
    reach = min(1.0, 1.3 * cuts[model != 0].max(initial=0.001))
    axes.set(
        xlabel="threshold",
        ylabel="net true positives for each row",
        xlim=(0, reach),
        ylim=(-0.25 * top, 1.08 * top),
    )
    legend_above(axes)


def _groups(groups: dict[str, GroupResult], axes: Axes) -> None:
    largest = set(sorted(groups, key=lambda name: -groups[name].rows)[:_MOST_GROUPS])
    names = [name for name in reversed(groups) if name in largest]
    for row, name in enumerate(names):
        if (metrics := groups[name].metrics) and metrics.observed_over_expected is not None:
            if ends := metrics.observed_over_expected_ci:
                axes.plot(ends, [row, row], color=NEGATIVE, alpha=0.6, linewidth=2)
            axes.plot(metrics.observed_over_expected, row, "o", color=INK, markersize=4)
    axes.axvline(1, linestyle=":", color=UNDECIDED)
    axes.set_xlabel(
        "observed over expected" + f" ({len(names)} largest groups)" * (len(names) < len(groups))
    )
    name_rows(axes, names)
