"""A number as it stands, and the flag for its gaps."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import numpy as np

from logitd.core.features.inputs import Inputs
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms.base import ColumnTerm, Encoder, Term


class Slope(ColumnTerm):
    kind: Literal["slope"] = "slope"

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        curved = {term.name for term in earlier}
        return (cls(column=name) for name in frame.inputs.numbers if name not in curved)

    def names(self, inputs: Inputs) -> list[str]:
        return [inputs.numbers[self.column].name]

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        positions = [inputs.position[term.column] for term in terms]
        if positions == list(range(len(inputs.numbers))):
            return lambda values: values.numbers  # Plain data needs no copy.
        return lambda values: values.numbers[:, positions]


class GapFlag(ColumnTerm):
    """1 where a number was filled in."""

    kind: Literal["gap_flag"] = "gap_flag"

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        for name, number in frame.inputs.numbers.items():
            if number.fill is not None:
                yield cls(column=name)

    @property
    def name(self) -> str:
        return f"{self.column}[missing]"

    def names(self, inputs: Inputs) -> list[str]:
        return [f"{inputs.numbers[self.column].name}[missing]"]

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        positions = np.array([inputs.position[term.column] for term in terms])
        return lambda values: np.isnan(values.unfilled[:, positions]).astype(float)
