"""Interactions: a coefficient for each combination of their members' coefficients."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.rows import Rows
from logitd.core.data.table import Doubt, Table
from logitd.core.errors import listed
from logitd.core.features.inputs import Inputs, Values
from logitd.core.features.model_frame import ModelFrame
from logitd.core.features.terms.base import Encoder, Term
from logitd.core.features.terms.category import Category
from logitd.core.features.terms.number import Slope
from logitd.core.features.terms.spline import Spline
from logitd.core.schema import Whole

Member = Annotated[Slope | Spline | Category, Field(discriminator="kind")]


class _Interaction(Term):
    members: list[Member] = Field(min_length=2, max_length=4)

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        members: dict[str, Member] = {t.column: t for t in earlier if isinstance(t, Slope | Spline)}
        members |= {name: Category(column=name) for name in frame.inputs.categories}
        for names in frame.options.interactions:
            if cls.is_factor == all(members[name].is_factor for name in names):
                yield cls(members=[members[name] for name in names])

    @property
    def columns(self) -> list[str]:
        return [member.column for member in self.members]

    def names(self, inputs: Inputs) -> list[str]:
        return [":".join(parts) for parts in product(*(m.names(inputs) for m in self.members))]

    def width(self, inputs: Inputs) -> int:
        return math.prod(member.width(inputs) for member in self.members)

    @classmethod
    def encoder(cls, terms: Sequence[Self], inputs: Inputs) -> Encoder:
        members = [
            [(_encoder_of(each, inputs), each.width(inputs)) for each in term.members]
            for term in terms
        ]
        combine = _crossed if cls.is_factor else _multiplied
        return lambda values: np.concatenate(
            [combine([(encode(values), width) for encode, width in own]) for own in members],
            axis=0 if cls.is_factor else 1,
        )


class Product(_Interaction):
    """An interaction with a number in it."""

    kind: Literal["product"] = "product"


class Crossing(_Interaction):
    """An interaction of categories alone. A row with any reference level has no coefficient."""

    kind: Literal["crossing"] = "crossing"
    is_factor: ClassVar[bool] = True
    absent: list[Whole] = Field(
        [],
        description="The combinations that no training row had, in row-major order",
    )

    @classmethod
    def learn(cls, frame: ModelFrame, earlier: Sequence[Term]) -> Iterator[Self]:
        for term in super().learn(frame, earlier):
            frame.limits.check_columns(term.width(frame.inputs))
            yield term.updated(absent=term._absent_from(frame))

    def _absent_from(self, frame: ModelFrame) -> list[int]:
        inputs = frame.inputs

        def present(rows: Rows[Table]) -> Ints:
            combinations = self._combinations(inputs, inputs.read(rows.x))
            return np.bincount(combinations, minlength=math.prod(self.shape(inputs)))

        return list(np.flatnonzero(frame.parts.total(present) == 0).tolist())

    def shape(self, inputs: Inputs) -> list[int]:
        return [len(inputs.categories[name].levels) for name in self.columns]

    def _combinations(self, inputs: Inputs, values: Values) -> Ints:
        codes = tuple(values.codes[inputs.position[name]] for name in self.columns)
        return np.asarray(np.ravel_multi_index(codes, self.shape(inputs)))

    @property
    def has_doubts(self) -> bool:
        return bool(self.absent)

    def doubts(self, inputs: Inputs, values: Values) -> list[Doubt]:
        def reason(row: int) -> str:
            levels = (
                inputs.categories[name].levels[values.codes[inputs.position[name], row]]
                for name in self.columns
            )
            return f"no training row had the levels {listed(levels)} together"

        found = self._combinations(inputs, values)
        rows = np.flatnonzero(
            self._sorted_absent.take(self._sorted_absent.searchsorted(found), mode="clip") == found
        )
        return [Doubt(self.name, rows, reason, is_scorable=True)] if len(rows) else []

    @cached_property
    def _sorted_absent(self) -> Ints:
        return np.sort(self.absent)

    @model_validator(mode="after")
    def _of_categories(self) -> Self:
        if not all(member.is_factor for member in self.members):
            raise ValueError("a crossing is made of categories")
        return self


def _encoder_of(member: Term, inputs: Inputs) -> Encoder:
    return member.encoder([member], inputs)


def _crossed(members: list[tuple[Array, int]]) -> Array:
    """Each member comes encoded, with its width."""
    combined, has_all = np.zeros(1, np.intp), np.ones(1, bool)
    for codes, width in members:
        combined, has_all = combined * width + codes - 1, has_all & (codes > 0)
    return np.where(has_all, combined + 1, 0)


def _multiplied(members: list[tuple[Array, int]]) -> Array:
    columns = (
        own if own.dtype == float else (1 + np.arange(width) == own.T) * 1.0
        for own, width in members
    )
    return reduce(_row_products, columns)


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])
