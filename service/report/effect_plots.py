"""Each column's curve over its rows, and each pair as a heat map."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap

from logitd.core.arrays import Floats
from logitd.core.features.bins import Bins, Ranges
from logitd.core.features.inputs import Inputs
from logitd.core.inference.wald import Z_95
from logitd.core.model.document import Model
from logitd.core.model.effects import Effect, EffectBin, Effects, curve_of
from logitd.service.report.canvas import (
    INK,
    NEGATIVE,
    POSITIVE,
    UNDECIDED,
    Plot,
    label_margin,
    name_rows,
    shown,
    told_apart,
)

_MOST_PLOTS = 100
_MOST_LEVELS = 25
_MOST_STRONG = 10
_MOST_TICKS = 7
_RISK_COLOURS = LinearSegmentedColormap.from_list("risk", [NEGATIVE, "white", POSITIVE])
_ROWS_COLOUR = "#c9ced6"
#: Gives the effect at some values, and its standard errors.
Curve = Callable[[Floats], tuple[Floats, Floats | None]]


def effect_plots(model: Model, effects: Effects) -> dict[str, Plot]:
    """Named by rank, since a column's own name need not suit a path."""
    inputs, plots = model.scoring.layout.inputs, {}
    drawn = [effect for effect in effects.effects if effect.bins][:_MOST_PLOTS]
    # No curve is drawn on a much finer scale than the first, so a useless column looks flat.
    reach = max(1.5 * (drawn[0].importance or 0), 0.1) if drawn else 0
    for rank, effect in enumerate(drawn, 1):
        title, size = (
            " and ".join(shown(name, 200) for name in effect.inputs),
            f"Importance {effect.importance or 0:.2g}.",
        )
        if len(effect.sides) == 2:
            caption, draw = (
                "What the two add beyond their own curves. Grey cells had no rows.",
                partial(_pair, effect, inputs),
            )
        else:
            caption = "The effect on the logit, over the rows in each bin."
            caption += " Shading and bars are 95% intervals." * (effect.bins[0].ci is not None)
            is_number = isinstance(effect.sides[0], Ranges)
            draw = partial(_curve if is_number else _levels, effect, inputs, reach)
            if is_number and model.report.estimator != "additive":
                draw = partial(
                    _curve, effect, inputs, reach, exact=partial(curve_of, model, effect.inputs[0])
                )
        plots[f"effect_{rank}"] = Plot(title, f"{size} {caption}", draw)
    listing = (effect for effect in effects.effects if effect.words or effect.levels)
    for rank, effect in enumerate(islice(listing, _MOST_PLOTS), len(drawn) + 1):
        title = (
            f"{shown(effect.inputs[0], 200)}: the strongest {'words' if effect.words else 'levels'}"
        )
        caption = "What each adds to the column's score, and its rows in training."
        plots[f"effect_{rank}"] = Plot(title, caption, partial(_strongest, effect))
    return plots


def _strongest(effect: Effect, axes: Axes) -> None:
    listed = effect.words or effect.levels or []
    raising, lowering = ([e for e in listed if (e.effect > 0) == up] for up in (True, False))
    chosen = (raising[:_MOST_STRONG] + lowering[-_MOST_STRONG:])[::-1]
    colours = [POSITIVE if each.effect > 0 else NEGATIVE for each in chosen]
    axes.barh(range(len(chosen)), [each.effect for each in chosen], color=colours, alpha=0.8)
    axes.axvline(0, color=UNDECIDED, linestyle=":", linewidth=1)
    axes.set_xlabel("effect on the score")
    name_rows(axes, [e.label for e in chosen], notes=[f" ({e.rows or 0:,.0f})" for e in chosen])


def _arrays(bins: Sequence[EffectBin]) -> tuple[Floats, Floats, Floats]:
    """The effects, the two ends of their intervals, and the rows."""
    ends = np.array([each.ci or (math.nan, math.nan) for each in bins]).reshape(-1, 2).T
    return (
        np.array([each.effect for each in bins]),
        ends,
        np.array([each.rows or 0 for each in bins], float),
    )


def _curve(
    effect: Effect, inputs: Inputs, least_reach: float, axes: Axes, exact: Curve | None = None
) -> None:
    """Special values and gaps stand apart, to the right. `exact` is a linear model's own curve."""
    (side,) = effect.sides
    assert isinstance(side, Ranges)
    values, ends, rows = _arrays(effect.bins)
    n, apart = len(side.edges) + 1, len(values) - len(side.edges) - 1
    edges, is_even = _drawn_edges(side, inputs.numbers[side.column].range, rows[:n])
    width = 0.82 - 0.09 * min(apart, 4)
    axes.set_position((0.14, 0.36, width, 0.6))
    under = axes.figure.add_axes((0.14, 0.14, width, 0.18), sharex=axes)
    if exact:
        low, high = inputs.numbers[side.column].range or (edges[0], edges[-1])
        true_edges = np.array([low, *side.edges, high]) if is_even else np.clip(edges, low, high)
        _smooth(axes, exact, edges if is_even else true_edges, true_edges)
    else:
        axes.stairs(values[:n], edges, baseline=None, color=INK, linewidth=1.4)
        lower, upper = np.pad(ends[:, :n], ((0, 0), (0, 1)), "edge")
        axes.fill_between(edges, lower, upper, step="post", color=NEGATIVE, alpha=0.2, linewidth=0)
    # Rows for each unit of width, since bins differ in theirs. A spike is cut off.
    density = rows[:n] / np.diff(edges)
    under.stairs(density, edges, fill=True, color=_ROWS_COLOUR)
    under.set(
        yticks=[],
        ylabel="rows",
        ylim=(0, min(density.max(), 6 * np.quantile(density, 0.75) or np.inf) or 1),
    )
    is_score = any(side.column in each.scores for each in inputs.deriving)
    under.set_xlabel(
        shown(side.column) + ": its score" * bool(is_score) + " (one step for each bin)" * is_even
    )
    under.locator_params(axis="x", nbins=6)
    if is_even:
        ticks = _edge_ticks(side, 0)
        under.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
    axes.set(ylabel="effect on the logit", xlim=(edges[0], edges[-1]))
    axes.tick_params(labelbottom=False)
    panels = [axes]
    if apart:
        panels.append(
            extra := axes.figure.add_axes((0.16 + width, 0.36, 0.8 - width, 0.6), sharey=axes)
        )
        _points(extra, values[n:], ends[:, n:])
        labels = [f"{shown(each.label)}\n{each.rows or 0:,.0f} rows" for each in effect.bins[n:]]
        extra.set_xticks(range(apart), labels, rotation=90, fontsize=8)
        extra.set_xlim(-0.5, apart - 0.5)
        extra.tick_params(left=False, labelleft=False)
    for panel in panels:
        panel.axhline(0, color=UNDECIDED, linestyle=":", linewidth=1)
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -least_reach), max(high, least_reach))


def _smooth(axes: Axes, curve: Curve, drawn_edges: Floats, edges: Floats) -> None:
    places = np.linspace(drawn_edges[0], drawn_edges[-1], 120)
    values, errors = curve(np.interp(places, drawn_edges, edges))
    axes.plot(places, values, color=INK, linewidth=1.4)
    if errors is not None:
        axes.fill_between(
            places,
            values - Z_95 * errors,
            values + Z_95 * errors,
            color=NEGATIVE,
            alpha=0.2,
            linewidth=0,
        )


def _drawn_edges(
    side: Ranges, seen: tuple[float, float] | None, rows: Floats
) -> tuple[Floats, bool]:
    """The edges with both ends; or, where most rows would be squeezed into a sliver, even steps."""
    inner = np.array(side.edges)
    step = np.ptp(inner) / len(inner) if len(inner) > 1 else 1.0
    low, high = seen or (0, 1)
    if not len(inner):
        return np.array([low, max(high, low + abs(low) * 1e-6 + 1e-300)]), False
    # The outer bins may reach to wild values, so each takes at most a quarter of the others' width.
    margin = np.ptp(inner) / 4 or math.inf
    ends = np.clip([inner[0] - low, high - inner[-1]], min(step / 2, margin), margin)
    edges = np.concatenate([inner[:1] - ends[0], inner, inner[-1:] + ends[1]])
    first, last = np.searchsorted(np.cumsum(rows), rows.sum() * np.array([0.1, 0.9]))
    is_squeezed = edges[last + 1] - edges[first] < 0.1 * np.ptp(edges)
    if is_squeezed or np.diff(edges).min() <= 0:
        return np.arange(len(edges), dtype=float), True
    return edges, False


def _edge_ticks(side: Ranges, shift: float) -> dict[float, str]:
    """Some of the edges, where bins are drawn in even steps from `shift`."""
    step = math.ceil(len(side.edges) / _MOST_TICKS) or 1
    return {at + 1 + shift: f"{side.edges[at]:.12g}" for at in range(0, len(side.edges), step)}


def _points(axes: Axes, values: Floats, ends: Floats) -> None:
    axes.vlines(range(len(values)), *ends, color=NEGATIVE, alpha=0.5, linewidth=3)
    axes.plot(values, "o", color=INK, markersize=4)


def _levels(effect: Effect, inputs: Inputs, least_reach: float, axes: Axes) -> None:
    commonest = sorted(effect.bins, key=lambda each: -(each.rows or 0))[:_MOST_LEVELS]
    bins = sorted(commonest, key=lambda each: each.effect)
    if inputs.categories[effect.inputs[0]].is_ordered and len(bins) == len(effect.bins):
        bins = effect.bins[::-1]
    values, ends, rows = _arrays(bins)
    places = range(len(bins))
    axes.hlines(places, *ends, color=NEGATIVE, alpha=0.5, linewidth=3)
    axes.plot(values, places, "o", color=INK, markersize=4)
    axes.axvline(0, color=UNDECIDED, linestyle=":", linewidth=1)
    low, high = axes.get_xlim()
    cut = f" ({len(bins)} commonest of {len(effect.bins):,})" * (len(bins) < len(effect.bins))
    axes.set(
        xlabel=f"effect on the logit{cut}",
        xlim=(min(low, -least_reach), max(high, least_reach)),
    )
    name_rows(axes, [each.label for each in bins], top=0.96, right=0.81)
    beside = axes.figure.add_axes((0.84, 0.14, 0.13, 0.82), sharey=axes)
    beside.barh(places, rows, color=_ROWS_COLOUR)
    beside.set(xticks=[], xlabel="rows")
    beside.tick_params(left=False, labelleft=False)


def _pair(effect: Effect, inputs: Inputs, axes: Axes) -> None:
    values, _, rows = _arrays(effect.bins)
    shape = [side.size(inputs) for side in effect.sides]
    reach = float(np.abs(values).max()) or 1
    image = axes.imshow(
        np.where((rows > 0) | (not rows.any()), values, np.nan).reshape(shape),
        _RISK_COLOURS.with_extremes(bad=_ROWS_COLOUR),
        vmin=-reach,
        vmax=reach,
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    for axis, side in zip((axes.yaxis, axes.xaxis), effect.sides, strict=True):
        _label_side(axis, side, inputs)
    axes.tick_params(axis="x", labelrotation=35)
    for label in axes.get_xticklabels():
        label.set(ha="right", rotation_mode="anchor")
    margin = label_margin(axes) + 0.04
    axes.set_position((margin, 0.26, 0.82 - margin, 0.7))
    axes.figure.colorbar(
        image, axes.figure.add_axes((0.84, 0.26, 0.025, 0.7)), label="effect on the logit"
    )


def _label_side(axis: Axis, side: Bins, inputs: Inputs) -> None:
    """Ranges are labelled by their edges, and other bins by their names."""
    labels, ranges = side.labels(inputs), 0
    ticks: dict[float, str] = {}
    if isinstance(side, Ranges):
        ranges, ticks = len(side.edges) + 1, _edge_ticks(side, -0.5)
    step = math.ceil((len(labels) - ranges) / 16) or 1
    ticks |= zip(
        range(ranges, len(labels), step), told_apart(labels[ranges::step], 16), strict=True
    )
    axis.set_ticks(list(ticks), list(ticks.values()), fontsize=8)
    axis.set_label_text(shown(side.column))
