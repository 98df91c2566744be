"""The plot of odds ratios. Each is over a usual step in its column, so that they compare."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.terms import Crossing, Product, Slope, Spline, Term
from logitd.core.inference.wald import Interval
from logitd.core.model.document import Model
from logitd.service.report.canvas import NEGATIVE, POSITIVE, UNDECIDED, Plot, log_ticks, name_rows

_MOST_RATIOS = 20
# The axis ends at a ratio of about 10,000 each way. An arrow stands for one beyond.
_REACH = 9.3


@dataclass
class _Ratio:
    name: str
    step: str
    #: Its logarithm, and that of its interval.
    size: float
    ends: tuple[float, float] | None
    #: How far it moves a usual row's logit.
    strength: float


def odds_plot(model: Model) -> Plot:
    """A spline's coefficients mean little alone, so its curve is drawn elsewhere."""
    ratios = list(_ratios(model))
    caption = (
        "Over the step shown, which is about a standard deviation; or against the reference level."
    )
    if len(ratios) > _MOST_RATIOS:
        caption += f" The {_MOST_RATIOS} of {len(ratios):,} that move the scores most."
    if any(len(term.columns) > 1 for term in model.scoring.terms):
        caption += (
            " A column in an interaction is shown with the others at 0, or at their reference."
        )
    strongest = sorted(ratios, key=lambda each: each.strength)[-_MOST_RATIOS:]
    return Plot("Odds ratios", caption, partial(_draw, strongest))


def _ratios(model: Model) -> Iterator[_Ratio]:
    inputs, report = model.scoring.layout.inputs, model.report
    counts = {each.inputs[0]: each for each in report.bins if len(each.inputs) == 1}
    scales = {
        term.column: fitted.scale[0]
        for term, fitted in zip(model.scoring.terms, model.scoring.fitted, strict=True)
        if isinstance(term, Slope)
    }

    def steps(term: Term) -> list[tuple[float | None, float]]:
        """For each coefficient: its step, if it is a number's, and its column's deviation."""
        found = counts.get(term.columns[0])
        if isinstance(term, Slope):
            deviation = _deviation(found) or scales[term.column]
            return [(_step(deviation, inputs.numbers[term.column].range), deviation)]
        width = term.width(inputs)
        rows = np.array(
            found.rows if found and len(found.rows) >= width else [1] * (width + 1), float
        )
        shares = rows[len(rows) - width :] / (rows.sum() or 1)
        return [(None, math.sqrt(share * (1 - share))) for share in shares]

    for term in model.scoring.terms:
        members: Sequence[Term] = term.members if isinstance(term, Product | Crossing) else [term]
        if any(isinstance(each, Spline) for each in members):
            continue
        for name, parts in zip(term.names(inputs), product(*map(steps, members)), strict=True):
            if coefficient := report.coefficients.get(name):
                found = (report.inference or {}).get(name)
                yield _ratio(name, coefficient, found.ci if found else None, parts)


def _ratio(
    name: str,
    coefficient: float,
    ends: Interval | None,
    parts: Sequence[tuple[float | None, float]],
) -> _Ratio:
    steps = [step for step, _ in parts if step is not None]
    unit = math.prod(steps)
    per = f", per {' × '.join(f'{step:,.6g}' for step in steps)}" if steps else ""
    interval = None
    if ends:
        low, high = ends
        interval = (
            -math.inf if low is None else low * unit,
            math.inf if high is None else high * unit,
        )
    return _Ratio(
        name,
        per,
        coefficient * unit,
        interval,
        abs(coefficient) * math.prod(each for _, each in parts),
    )


def _deviation(counts: BinCounts | None) -> float:
    if not counts or not counts.values or not sum(rows := counts.rows[: len(counts.values)]):
        return 0
    if len(rows) < len(counts.values):
        return 0
    gaps = np.array(counts.values) - np.average(counts.values, weights=rows)
    return math.hypot(*(gaps * np.sqrt(np.divide(rows, sum(rows)))))


def _step(deviation: float, seen: tuple[float, float] | None) -> float:
    """1, 2 or 5 times a power of ten. A column of zeros and ones steps from one to the other."""
    if seen == (0, 1) or not 0 < deviation < math.inf:
        return 1
    power = 10.0 ** math.floor(math.log10(deviation))
    return min(
        (each * power for each in (1, 2, 5, 10)),
        key=lambda step: max(step / deviation, deviation / step),
    )


def _draw(ratios: list[_Ratio], axes: Axes) -> None:
    """On the logarithm, with the ratios as labels."""
    shown = np.clip(
        [0, *(end for each in ratios for end in (each.size, *(each.ends or ())))], -_REACH, _REACH
    )
    margin = 0.06 * np.ptp(shown) or 0.1
    low, high = shown.min() - margin, shown.max() + margin
    for row, each in enumerate(ratios):
        colour = POSITIVE if each.size > 0 else NEGATIVE
        if each.ends:
            # An interval that goes on past the axis runs into its edge.
            axes.plot(np.clip(each.ends, low, high), [row, row], color=colour)
        marker = "o" if abs(each.size) <= _REACH else ">" if each.size > 0 else "<"
        axes.plot(
            np.clip(each.size, -_REACH, _REACH),
            row,
            marker,
            color=colour,
            markersize=4 if marker == "o" else 8,
        )
    if not ratios:
        axes.text(0, 0, "No slope or level has an effect", ha="center", backgroundcolor="white")
    axes.axvline(0, linestyle=":", color=UNDECIDED)
    is_cut = any(abs(each.size) > _REACH for each in ratios)
    axes.set(xlim=(low, high), xlabel="odds ratio" + " (an arrow: off the scale)" * is_cut)
    ticks = log_ticks(math.exp(low), math.exp(high), most=5)
    axes.set_xticks(np.log(ticks), [f"{each:g}" for each in ticks])
    name_rows(axes, [each.name for each in ratios], notes=[each.step for each in ratios])
