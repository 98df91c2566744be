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
from logitd.service.report.formats import percent

_MOST_PLOTS = 100
_MOST_LEVELS = 25
_MOST_STRONG = 10
_MOST_TICKS = 6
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
    true_edges = _with_ends(side, inputs.numbers[side.column].range)
    is_even = _is_squeezed(true_edges, rows[:n])
    edges = _steps(rows[:n]) if is_even else _to_scale(true_edges)
    width = 0.82 - 0.09 * min(apart, 4)
    axes.set_position((0.14, 0.36, width, 0.6))
    under = axes.figure.add_axes((0.14, 0.14, width, 0.18), sharex=axes)
    if exact:
        _smooth(axes, exact, edges, true_edges)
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
        shown(side.column) + ": its score" * bool(is_score) + " (in steps, not to scale)" * is_even
    )
    under.locator_params(axis="x", nbins=5)
    if n > 2 and 2 * rows[fullest := rows[:n].argmax()] > rows.sum() > 0:
        middle, share = edges[fullest : fullest + 2].mean(), rows[fullest] / rows.sum()
        under.text(middle, 0.4, percent(share), ha="center", transform=under.get_xaxis_transform())
    if is_even:
        labels = [each.label.replace(" to ", " to\n") for each in effect.bins[:n]]
        by_bin = dict(zip((edges[1:] + edges[:-1]) / 2, labels, strict=True))
        ticks = by_bin if n < _MOST_TICKS else _step_ticks(edges, true_edges)
        under.set_xticks(list(ticks), list(ticks.values()), fontsize=9)
    axes.set(ylabel="effect on the logit", xlim=(edges[0], edges[-1]))
    axes.tick_params(labelbottom=False)
    panels = [axes]
    if apart:
        panels.append(
            extra := axes.figure.add_axes((0.16 + width, 0.36, 0.8 - width, 0.6), sharey=axes)
        )
        _points(extra, values[n:], ends[:, n:])
        labels = [f"{shown(each.label)}\n{each.rows or 0:,.0f} rows" for each in effect.bins[n:]]
        extra.set_xticks(range(apart), labels, rotation=90, fontsize=9)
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


def _with_ends(side: Ranges, seen: tuple[float, float] | None) -> Floats:
    """The edges, from the least value in training to the greatest."""
    known = [*side.edges, *(seen or ())] or [0.0]
    return np.array([min(known), *side.edges, max(known)])


def _is_squeezed(edges: Floats, rows: Floats) -> bool:
    """Whether, drawn to scale, most rows or one common value would lie in a sliver."""
    widths, shares = np.diff(edges), rows / (rows.sum() or 1)
    first, last = np.searchsorted(np.cumsum(shares), [0.1, 0.9]).clip(max=len(rows) - 1)
    is_sliver = (widths <= 0) & (shares > 0.02) | (shares > 0.25) & (widths < 0.05 * widths.sum())
    return bool(is_sliver.any() or edges[last + 1] - edges[first] <= 0.2 * widths.sum())


def _to_scale(edges: Floats) -> Floats:
    """An outer bin that holds one rare value gets a little width."""
    margins = 0.01 * np.ptp(edges) * (np.diff(edges)[[0, -1]] <= 0)
    return np.array([edges[0] - margins[0], *edges[1:-1], edges[-1] + margins[1]])


def _steps(rows: Floats) -> Floats:
    """Edges on which each bin has room, and a full one has more."""
    return np.cumsum([0, *(1 + len(rows) * rows / (rows.sum() or 1))])


def _step_ticks(drawn: Floats, edges: Floats) -> dict[float, str]:
    """A bin of one value is labelled in its middle. Other ticks are edges, where there is room."""
    places, ticks = drawn.tolist(), dict[float, str]()
    for at in np.flatnonzero(np.diff(edges) <= 0).tolist():
        places[at] = places[at + 1] = drawn[at : at + 2].mean()
    widest = int(np.diff(drawn).argmax())
    for at in (widest, widest + 1, 0, len(edges) - 1, *range(len(edges))):
        if all(abs(places[at] - other) > drawn[-1] / _MOST_TICKS for other in ticks):
            ticks[places[at]] = (
                f"{edges[at]:.12g}" if 0 < at < len(edges) - 1 else _short(edges[at])
            )
    return ticks


def _short(end: float) -> str:
    return f"{end:.12g}" if abs(end) >= 1e4 and end.is_integer() else f"{end:.5g}"


def _edge_ticks(side: Ranges) -> dict[float, str]:
    """Some of the edges between the cells of a heat map."""
    step = math.ceil(len(side.edges) / _MOST_TICKS) or 1
    return {at + 0.5: f"{side.edges[at]:.12g}" for at in range(0, len(side.edges), step)}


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
        ranges, ticks = len(side.edges) + 1, _edge_ticks(side)
    step = math.ceil((len(labels) - ranges) / 16) or 1
    ticks |= zip(
        range(ranges, len(labels), step), told_apart(labels[ranges::step], 16), strict=True
    )
    axis.set_ticks(list(ticks), list(ticks.values()), fontsize=9)
    axis.set_label_text(shown(side.column))
