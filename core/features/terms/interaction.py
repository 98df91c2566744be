"""Interactions: a coefficient for each combination of their members' coefficients."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Floats, Ints
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.survey import Survey
from logitd.core.features.terms.base import Term
from logitd.core.features.terms.category import Category
from logitd.core.features.terms.number import Slope
from logitd.core.features.terms.spline import Spline

Member = Annotated[Slope | Spline | Category, Field(discriminator="kind")]


class _Interaction(Term):
    members: list[Member] = Field(min_length=2, max_length=4)

    @classmethod
    def learn(cls, survey: Survey, earlier: Sequence[Term]) -> Iterator[Self]:
        members: dict[str, Member] = {t.column: t for t in earlier if isinstance(t, Slope | Spline)}
        members |= {name: Category(column=name) for name in survey.inputs.categories}
        for names in survey.options.interactions:
            if cls.is_factor == all(members[name].is_factor for name in names):
                yield cls(members=[members[name] for name in names])

    @property
    def columns(self) -> list[str]:
        return [member.column for member in self.members]

    def names(self, inputs: Inputs) -> list[str]:
        return [":".join(parts) for parts in product(*(m.names(inputs) for m in self.members))]

    def width(self, inputs: Inputs) -> int:
        return math.prod(member.width(inputs) for member in self.members)


class Product(_Interaction):
    """An interaction with a number in it."""

    kind: Literal["product"] = "product"

    def encode(self, inputs: Inputs, values: Values) -> Floats:
        def written_out(member: Member) -> Floats:
            encoded = member.encode(inputs, values)
            if member.is_factor:
                return np.asarray(encoded[:, None] == 1 + np.arange(member.width(inputs)), float)
            return np.asarray(encoded, float)

        return reduce(_row_products, map(written_out, self.members))


class Crossing(_Interaction):
    """An interaction of categories alone. A row with any reference level has no coefficient."""

    kind: Literal["crossing"] = "crossing"
    is_factor: ClassVar[bool] = True

    @model_validator(mode="after")
    def _of_categories(self) -> Self:
        if not all(member.is_factor for member in self.members):
            raise ValueError("a crossing is made of categories")
        return self

    def encode(self, inputs: Inputs, values: Values) -> Ints:
        own = np.array([member.encode(inputs, values) for member in self.members])
        combined = np.zeros(own.shape[1], np.intp)
        for member, codes in zip(self.members, own, strict=True):
            combined = combined * member.width(inputs) + codes - 1
        return np.where((own > 0).all(axis=0), combined + 1, 0)


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])
