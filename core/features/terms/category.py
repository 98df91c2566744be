"""A category, with one coefficient for each level but its reference."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, Self

import numpy as np

from logitd.core.features.inputs import Inputs
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms.base import ColumnTerm, Encoder, Term


class Category(ColumnTerm):
    kind: Literal["category"] = "category"
    has_reference: bool = True
    is_factor: ClassVar[bool] = True

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        # As in R, the first category of a model with no intercept has all its levels.
        for i, name in enumerate(frame.inputs.categories):
            yield cls(column=name, has_reference=frame.options.intercept or i > 0)

    def names(self, inputs: Inputs) -> list[str]:
        levels = inputs.categories[self.column].levels
        return [f"{self.column}[{level}]" for level in levels[self.has_reference :]]

    def width(self, inputs: Inputs) -> int:
        return len(inputs.categories[self.column].levels) - self.has_reference

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        if [term.column for term in terms if term.has_reference] == list(inputs.categories):
            return lambda values: values.codes
        positions = np.array([inputs.position[term.column] for term in terms])
        shifts = np.array([[not term.has_reference] for term in terms])
        return lambda values: values.codes[positions] + shifts
