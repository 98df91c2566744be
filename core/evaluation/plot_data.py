"""Summaries of bounded size, from which plots are drawn without the rows."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints, ratio
from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.evaluation.ranking import Ranking
from logitd.core.features.model_frame import ModelFrame
from logitd.core.schema import Tolerant, Weight

Bounded = Annotated[float, Field(ge=-1e305, le=1e305)]
Series = Annotated[list[Bounded], Field(max_length=2_000)]
Weights = Annotated[list[Weight], Field(max_length=2_000)]

# Whole percents, and finer toward both ends, where the decisions that matter are made.
_TAIL = np.array([0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005])
CUTS = np.concatenate([[0], _TAIL, np.arange(1, 100) / 100, (1 - _TAIL[::-1]).round(4), [1]])
_GRID = 40


class Histogram(Tolerant):
    """The weight of each class from each edge up to, and not including, the next."""

    edges: Series
    negative: Weights
    positive: Weights

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not 0 < len(self.edges) - 1 == len(self.negative) == len(self.positive):
            raise ValueError("a histogram needs one more edge than it has counts")
        return self


class Scores(Tolerant):
    """How the classes lie along the score."""

    by_probability: Histogram
    withheld: Histogram | None = Field(None, description="Those of its rows that no band decides")
    by_logit: Histogram
    roc: list[tuple[Weight, Weight]] = Field(
        max_length=500, description="False and true positive rates"
    )
    calibration: list[tuple[Weight, Weight]] = Field(
        max_length=10, description="Mean probability and event rate, by tenth of the rows"
    )

    def decidable(self) -> Floats:
        """The counts of `by_probability`, negative first, without the withheld rows."""
        own, held = self.by_probability, self.withheld
        counts = np.array([own.negative, own.positive])
        if held and held.edges == own.edges:
            counts = np.maximum(counts - [held.negative, held.positive], 0)
        return counts


class CurvePoint(Tolerant):
    up: float
    down: float
    coverage: float | None
    error: float | None = Field(description="Among the rows decided")


class Plane(Tolerant):
    """The rows of a model with two numeric features, counted on a grid. y varies fastest."""

    x_range: tuple[Bounded, Bounded]
    y_range: tuple[Bounded, Bounded]
    negative: Weights = Field(min_length=_GRID**2, max_length=_GRID**2)
    positive: Weights = Field(min_length=_GRID**2, max_length=_GRID**2)


def scores_of(ranking: Ranking, withheld: Sequence[Ranking] = ()) -> Scores | None:
    if not len(ranking.logits):
        return None
    running, totals = ranking.running, ranking.running[:, -1]
    weight = running[0] + running[1]

    def places(count: int) -> Ints:
        return np.unique(np.searchsorted(weight, np.linspace(0, 1, count + 1) * weight[-1]))

    def histogram(edges: Floats, values: Floats) -> Histogram:
        inner = np.searchsorted(values, edges[1:-1])
        negative, positive = np.diff(running[:, [0, *inner, -1]]).tolist()
        return Histogram(edges=edges.tolist(), negative=negative, positive=positive)

    rates = 1 - running[:, places(200)[::-1]] / np.maximum(totals, 1e-300)[:, None]
    tenths = places(10)
    expected = np.add.reduceat((ranking.probabilities * np.diff(weight))[: tenths[-1]], tenths[:-1])
    observed = np.array([expected, np.diff(running[1, tenths])]) / np.diff(weight[tenths])
    low, high = np.clip(ranking.logits[[0, -1]], -20, 20)
    return Scores(
        by_probability=histogram(CUTS, ranking.probabilities),
        withheld=_by_probability(withheld) if withheld else None,
        by_logit=histogram(np.linspace(low - 0.01, high + 0.01, 51), ranking.logits),
        roc=rates.T.tolist(),
        calibration=observed.T.tolist(),
    )


def _by_probability(parts: Sequence[Ranking]) -> Histogram:
    below = [np.hstack([each.below(CUTS[:-1]), each.running[:, -1:]]) for each in parts]
    negative, positive = np.diff(np.sum(below, axis=0)).clip(0).tolist()
    return Histogram(edges=CUTS.tolist(), negative=negative, positive=positive)


def coverage_curve(
    ranking: Ranking, withheld: list[Ranking], all_weight: float
) -> list[CurvePoint]:
    """Error against coverage, as a band about 0.5 widens. `all_weight` counts unscored rows."""
    downs = CUTS[(CUTS > 0) & (CUTS <= 0.5)][::-1]
    ups = (1 - downs).round(4)

    def beyond(rows: Ranking) -> Floats:
        return np.array([rows.below(downs), rows.running[:, -1:] - rows.below(ups)])

    under, over = np.maximum(beyond(ranking) - sum(map(beyond, withheld)), 0)
    decided, wrong = under.sum(axis=0) + over.sum(axis=0), under[1] + over[0]
    return [
        CurvePoint(up=up, down=down, coverage=ratio(rows, all_weight), error=ratio(errors, rows))
        for up, down, rows, errors in zip(ups, downs, decided, wrong, strict=True)
    ]


def plane_of(frame: ModelFrame) -> Plane | None:
    inputs = frame.inputs
    if len(inputs.numbers) != 2 or inputs.kinds or frame.options.shapes:
        return None

    def points(rows: Rows[Table]) -> Floats:
        return np.ascontiguousarray(inputs.read(rows.x).numbers.T)

    def ends(rows: Rows[Table]) -> list[Floats]:
        return [points(rows).min(axis=1), points(rows).max(axis=1)] if len(rows) else []

    found = frame.parts.total(ends)
    low, high = np.min(found, axis=0), np.max(found, axis=0)
    margin = 0.03 * (high - low) + 0.5 * (high == low) * (np.abs(low) + 1)
    low, high = low - margin, high + margin

    def counts(rows: Rows[Table]) -> Floats:
        shares = (points(rows) - low[:, None]) / (high - low)[:, None]
        x, y = np.minimum(shares * _GRID, _GRID - 1).astype(np.intp)
        cells = ((rows.sign > 0) * _GRID + x) * _GRID + y
        return np.bincount(cells, rows.weights, 2 * _GRID**2).astype(float)

    negative, positive = frame.parts.total(counts).reshape(2, -1).tolist()
    x_range, y_range = np.array([low, high]).T.tolist()
    return Plane(x_range=x_range, y_range=y_range, negative=negative, positive=positive)
