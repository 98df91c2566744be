"""Natural cubic splines, spanning the same space as R's `ns`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, quantiles
from logitd.core.errors import quoted
from logitd.core.features.inputs import Inputs
from logitd.core.features.inputs.number import known_values
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms.base import ColumnTerm, Encoder, Term
from logitd.core.schema import Notice


class Spline(ColumnTerm):
    kind: Literal["spline"] = "spline"
    knots: list[float] = Field(min_length=2, max_length=51)

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        if any(not 0 < high - low < math.inf for low, high in pairwise(self.knots)):
            raise ValueError("knots must rise")
        return self

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        for name, degrees in frame.options.splines.items():
            knots = _knots(*known_values(frame.parts, name), degrees)
            if len(knots) <= degrees:
                left = len(knots) - 1
                message = f"ties in {quoted(name)} leave its spline {left} degrees of freedom"
                frame.notices.append(Notice(code="spline_reduced", message=message))
            if len(knots) > 1:
                yield cls(column=name, knots=knots)

    def names(self, inputs: Inputs) -> list[str]:
        name = inputs.numbers[self.column].name
        return [f"{name}[s{i}]" for i in range(1, len(self.knots))]

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        bases = [(CardinalBasis(term.knots), inputs.position[term.column]) for term in terms]
        return lambda values: np.hstack([each.columns(values.numbers[:, at]) for each, at in bases])


def _knots(values: Floats, weights: Floats | None, degrees: int) -> list[float]:
    """The ends of the range, and even quantiles between them. Ties leave fewer."""
    knots = quantiles(values, weights, np.linspace(0, 1, degrees + 1))
    knots[0], knots[-1] = values.min(), values.max()
    return list(np.unique(knots).tolist())


class CardinalBasis:
    """Column j is the spline that is 1 at knot j + 1 and 0 at the others.

    So a coefficient is the logit at its knot less that at the first, and the columns are well
    conditioned however the knots are spaced. Past the end knots they go on as straight lines.
    """

    def __init__(self, knots: list[float]) -> None:
        self._origin, self._span = knots[0], knots[-1] - knots[0]
        self._knots = (np.array(knots) - self._origin) / self._span
        gaps = np.diff(self._knots)[:, None]
        heights = np.eye(len(knots))[:, 1:]
        chords = np.diff(heights, axis=0) / gaps
        bends = np.zeros_like(heights)
        if len(knots) > 2:
            beside = np.diag(gaps[1:-1, 0], 1)
            system = np.diag(2 * (gaps[:-1, 0] + gaps[1:, 0])) + beside + beside.T
            bends[1:-1] = np.linalg.solve(system, 6 * np.diff(chords, axis=0))
        slopes = chords - gaps * (2 * bends[:-1] + bends[1:]) / 6
        last_slope = chords[-1] + gaps[-1] * (bends[-2] + 2 * bends[-1]) / 6
        flat = np.zeros_like(last_slope)
        #: A polynomial for each stretch, the two outer ones included. Highest power first.
        self._powers = [
            np.vstack([flat, np.diff(bends, axis=0) / (6 * gaps), flat]),
            np.vstack([flat, bends[:-1] / 2, flat]),
            np.vstack([slopes[0], slopes, last_slope]),
            np.vstack([heights[0], heights]),
        ]

    def polynomials(self, weights: Floats) -> Floats:
        """For each stretch, that of the columns' weighted sum. Its variable is the distance from
        the stretch's first knot, over the distance between the end knots."""
        return np.array([power @ weights for power in self._powers]).T

    def columns(self, values: Floats) -> Floats:
        position = (values - self._origin) / self._span
        stretch = np.searchsorted(self._knots, position, side="right")
        beyond = (position - self._knots[np.maximum(stretch - 1, 0)])[:, None]
        result: Floats = self._powers[0].take(stretch, axis=0)
        for power in self._powers[1:]:
            result *= beyond
            result += power.take(stretch, axis=0)
        return result
