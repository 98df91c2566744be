"""A learned shape: a table of effects, by the bins of one column or of two."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Array
from logitd.core.data.rounding import in_any_precision
from logitd.core.data.table import Doubt
from logitd.core.features.bins import NO_BIN, Bins, Ranges
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.lookup import Binner
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms.base import Encoder, Term

# Added to a row's code, it leaves that below zero whatever the other side adds.
_FAR_BELOW = -(2**30)


class Shape(Term):
    """A row that has no bin gets no effect, which is the average one."""

    kind: Literal["shape"] = "shape"
    sides: list[Bins] = Field(min_length=1, max_length=2)
    untrained: list[float] = Field([], description="Special values that no training row had")
    is_factor: ClassVar[bool] = True
    is_tabulated: ClassVar[bool] = True

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        """A shape's bins depend on its effects, so `estimators.additive` learns both together."""
        return iter(())

    @property
    def columns(self) -> list[str]:
        return [side.column for side in self.sides]

    @property
    def is_listed(self) -> bool:
        return len(self.sides) == 1

    def names(self, inputs: Inputs) -> list[str]:
        sides = (
            [f"{side.column}[{label}]" for label in side.labels(inputs)] for side in self.sides
        )
        return [":".join(parts) for parts in product(*sides)]

    def width(self, inputs: Inputs) -> int:
        return math.prod(side.size(inputs) for side in self.sides)

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        """Each term's code is the sum of one look-up for each side."""
        pairs = np.array([at for at, term in enumerate(terms) if len(term.sides) == 2], np.intp)
        sides = [term.sides[-1] for term in terms] + [terms[at].sides[0] for at in pairs.tolist()]
        strides = np.array([1] * len(terms) + [sides[at].size(inputs) for at in pairs])
        binner, count = Binner(sides, inputs), len(terms)
        owners = np.repeat(np.arange(len(sides)), binner.slots)
        addends = binner.table * strides[owners] + (owners < count)
        binner.table = np.where(binner.table == NO_BIN, _FAR_BELOW, addends).astype(np.int32)
        are_last = len(pairs) > 0 and pairs[0] + len(pairs) == len(terms)
        places = slice(pairs[0], None) if are_last else pairs

        def encode(values: Values) -> Array:
            found = binner.look_up(values)
            codes: Array = found[:count]
            codes[places] += found[count:]
            np.maximum(codes, 0, out=codes)
            return codes

        return encode

    @property
    def has_doubts(self) -> bool:
        return bool(self.untrained)

    def doubts(self, inputs: Inputs, values: Values) -> list[Doubt]:
        own = values.unfilled[:, inputs.position[self.name]]
        rows = np.flatnonzero(np.isin(own, in_any_precision(self.untrained)))
        return [
            Doubt(
                self.name,
                rows,
                lambda _: "no training row had this special value",
                is_scorable=True,
            )
        ]

    @model_validator(mode="after")
    def _untrained_are_numbers(self) -> Self:
        if self.untrained and not (self.is_listed and isinstance(self.sides[0], Ranges)):
            raise ValueError("only the shape of one number has special values")
        return self
