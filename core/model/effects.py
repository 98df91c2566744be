"""What each column, and each pair, adds to the logit: bin by bin, for every kind of model."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats, finite, ratio
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded, Table
from logitd.core.features.bin_counts import BinCounts
from logitd.core.features.bins import Bins, LevelGroups, Ranges
from logitd.core.features.edges import roundest
from logitd.core.features.inputs import Inputs
from logitd.core.features.layout import Layout
from logitd.core.features.scaling import Scaling
from logitd.core.features.terms import Shape
from logitd.core.features.vocabulary import Strong
from logitd.core.inference.wald import Z_95
from logitd.core.model.document import Model
from logitd.core.model.format_1 import FORMAT_1_REACH
from logitd.core.model.scoring import Scoring
from logitd.core.schema import Strict


class EffectBin(Strict):
    label: str
    rows: int | float | None = Field(description="In training. Null for a model of format 1")
    event_rate: float | None
    effect: float = Field(description="On the logit, against the average training row")
    ci: tuple[float, float] | None = Field(description="95%, where that is valid")


class Effect(Strict):
    inputs: list[str]
    importance: float | None = Field(description="The root mean square effect over the rows")
    rows_are_estimates: bool = Field(
        False, description="For a linear model's numbers on large data"
    )
    sides: list[Bins] = Field(description="How each input is binned")
    bins: list[EffectBin] = Field(
        description="The last input varies fastest. Empty for three inputs or more"
    )
    words: list[Strong] | None = Field(None, description="Of a text: the strongest each way")
    levels: list[Strong] | None = Field(None, description="Of a large category or a vector, too")


class Effects(Strict):
    baseline: float = Field(description="The logit of a row whose effects are all zero")
    effects: list[Effect] = Field(description="The most important first")


@np.errstate(all="ignore")
def effects_of(model: Model) -> Effects:
    scoring, counts = model.scoring, {tuple(each.inputs): each for each in model.report.bins}
    by_inputs: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, term in enumerate(scoring.terms):
        by_inputs[tuple(term.columns)].append(at)
    baseline, effects = scoring.intercept or 0.0, []
    for names, terms in by_inputs.items():
        term, fitted = scoring.terms[terms[0]], scoring.fitted[terms[0]]
        if isinstance(term, Shape):
            sides, values = term.sides, np.array(fitted.coefficients)
            errors = _matching(counts.get(names), len(values), "errors")
        elif len(names) <= 2 and len(set(names)) == len(names):
            sides, usual = map(
                list, zip(*(_bins_of(scoring, name, counts) for name in names), strict=True)
            )
            values, errors, mean = _linear_effects(
                scoring, terms, usual, _shares(counts.get(names), math.prod(map(len, usual)))
            )
            baseline += mean
        else:
            baseline += fitted.mean
            effects.append(Effect(inputs=list(names), importance=None, sides=[], bins=[]))
            continue
        effects.append(_effect(sides, scoring.layout.inputs, values, errors, counts.get(names)))
    effects = _with_strongest(effects, scoring.layout.inputs)
    effects.sort(key=lambda effect: -(effect.importance or 0))
    return Effects(baseline=baseline, effects=effects)


def _with_strongest(effects: list[Effect], inputs: Inputs) -> list[Effect]:
    """A category that shares its score with others has an entry for its levels alone."""
    found = {tuple(each.inputs): each for each in effects}
    for column, field, strong in (own for each in inputs.deriving for own in each.strongest()):
        alone = Effect(inputs=[column], importance=None, sides=[], bins=[])
        found[column,] = found.get((column,), alone).updated(**{field: strong})
    return list(found.values())


@np.errstate(all="ignore")
def curve_of(model: Model, name: str, points: Floats) -> tuple[Floats, Floats | None]:
    """A linear model's effect of a number at `points`, centred as its bins are, and its errors."""
    scoring, counts = model.scoring, {tuple(each.inputs): each for each in model.report.bins}
    terms = [at for at, term in enumerate(scoring.terms) if term.columns == [name]]
    usual = _bins_of(scoring, name, counts)[1]
    shares = np.append(0 * points, _shares(counts.get((name,)), len(usual)))
    values, errors, _ = _linear_effects(scoring, terms, [np.append(points, usual)], shares)
    return values[: len(points)], None if errors is None else errors[: len(points)]


def _matching(counts: BinCounts | None, size: int, name: str) -> Floats | None:
    """The report is read tolerantly, so its lists are used only if they fit the bins."""
    found = getattr(counts, name, None)
    return np.array(found, float) if found is not None and len(found) == size else None


def _shares(counts: BinCounts | None, size: int) -> Floats:
    rows = _matching(counts, size, "rows")
    return np.full(size, 1 / size) if rows is None or not rows.any() else rows / rows.sum()


def _effect(
    sides: list[Bins],
    inputs: Inputs,
    values: Floats,
    errors: Floats | None,
    counts: BinCounts | None,
) -> Effect:
    labels = [" & ".join(parts) for parts in product(*(side.labels(inputs) for side in sides))]
    rows, events = (_matching(counts, len(labels), name) for name in ("rows", "events"))
    bins = [
        EffectBin(
            label=label,
            rows=None if rows is None else plain(float(rows[at])),
            event_rate=None if rows is None or events is None else ratio(events[at], rows[at]),
            effect=value,
            # A column's only bin has no effect by definition, which says nothing of the column.
            ci=(value - Z_95 * errors[at], value + Z_95 * errors[at])
            if errors is not None and errors[at] > 0
            else None,
        )
        for at, (label, value) in enumerate(zip(labels, values.tolist(), strict=True))
    ]
    importance = finite(math.sqrt(_shares(counts, len(labels)) @ values**2))
    return Effect(
        inputs=[side.column for side in sides],
        importance=importance,
        rows_are_estimates=bool(counts and counts.is_estimate),
        sides=sides,
        bins=bins,
    )


def _bins_of(
    scoring: Scoring, name: str, counts: Mapping[tuple[str, ...], BinCounts]
) -> tuple[Bins, Floats]:
    """A linear model's bins for an input, and the value or level code at which each is shown."""
    inputs, found = scoring.layout.inputs, counts.get((name,))
    if name in inputs.categories:
        return LevelGroups(column=name), np.arange(len(inputs.categories[name].levels), dtype=float)
    number = inputs.numbers[name]
    if found and found.ranges and found.values and len(found.values) == len(found.ranges.edges) + 1:
        edges, usual = found.ranges.edges, np.clip(found.values, *number.supported).tolist()
    else:
        # Format 1 kept no counts. What it supports lies evenly about its usual values.
        middle, reach = np.mean(number.supported), np.ptp(number.supported) / (2 * FORMAT_1_REACH)
        low, high = number.range or (middle - reach, middle + reach)
        grid = np.unique(np.linspace(low, high, 5))
        edges, usual = (
            roundest(grid[:-1], grid[1:]).tolist(),
            grid.tolist(),
        )
    has_gaps = number.fill is not None
    return Ranges(column=name, edges=edges, has_gaps=has_gaps), np.array(
        usual + [math.nan] * has_gaps
    )


def _linear_effects(
    scoring: Scoring, terms: list[int], usual: list[Floats], shares: Floats
) -> tuple[Floats, Floats | None, float]:
    """The terms' centred sum at each combination of `usual` values, its errors, and its mean."""
    whole, names = scoring.layout, scoring.terms[terms[0]].columns
    inputs = Inputs(list(map(whole.inputs.feature, names)))
    layout = Layout(inputs, [scoring.terms[at] for at in terms], intercept=False)
    grid = dict(
        zip(names, (each.ravel() for each in np.meshgrid(*usual, indexing="ij")), strict=True)
    )
    size = math.prod(map(len, usual))
    numbers = np.array([grid[name] for name in inputs.numbers]).reshape(-1, size).T
    texts = {
        name: Coded(grid[name].astype(np.intp), each.levels)
        for name, each in inputs.categories.items()
    }
    # Where the small layout's coefficients lie in the whole model's.
    there = np.concatenate([np.arange(whole.width)[whole.spans[at]] for at in terms])
    coef, scaling = np.zeros(layout.width), Scaling.identity(layout.width)
    coef[layout.columns] = scoring.predictor.coef[there]
    scaling.centre[layout.columns] = scoring.predictor.scaling.centre[there]
    scaling.scale[layout.columns] = scoring.predictor.scaling.scale[there]
    design = scaling.applied(layout.encode(inputs.read(Table.of(names, numbers, texts))))
    means = design.transposed_times(shares)
    values, mean = design.times(coef), float(means @ coef)
    if (known := scoring.covariance_of(there)) is None:
        return values - mean, None, mean
    # With the column of ones standing for the means, x'Cx is the variance of (x - means)'coef.
    covariance = np.zeros((layout.width, layout.width))
    covariance[np.ix_(layout.columns, layout.columns)] = known
    pulled = covariance @ means
    covariance[0] = covariance[:, 0] = -pulled
    covariance[0, 0] = means @ pulled
    return values - mean, np.sqrt(np.maximum(design.quadratic(covariance), 0)), mean
