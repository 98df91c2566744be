"""How input columns become the design's. Learned once, stored with the model, and replayed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise, product
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from core.arrays import Floats, Ints
from core.design import Design
from core.errors import Frozen, InputError, quoted
from core.splines import Spline
from core.table import GAP, Table, level_key

INTERCEPT = "(intercept)"
MISSING = "(missing)"
#: Stands for a level's column where the model has none.
UNKNOWN = -1


class Numeric(Frozen):
    kind: Literal["number"] = "number"
    name: str
    fill: float | None = Field(None, description="What a gap is replaced by")
    flags_gaps: bool = False
    knots: Annotated[list[float], Field(min_length=2, max_length=51)] | None = None

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        if any(not 0 < high - low < math.inf for low, high in pairwise(self.knots or [])):
            raise ValueError("knots must rise")
        return self

    @property
    def labels(self) -> list[str]:
        if self.knots is None:
            return [self.name]
        return [f"{self.name}[s{i}]" for i in range(1, len(self.knots))]

    @cached_property
    def spline(self) -> Spline | None:
        return None if self.knots is None else Spline(self.knots)


class Category(Frozen):
    kind: Literal["category"] = "category"
    name: str
    levels: list[str] = Field(min_length=1, description="The reference level comes first")
    gap_is_level: bool = False

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels[1:]]

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        loose = Counter(map(level_key, self.levels))
        exact = {level: code for code, level in enumerate(self.levels)}
        return exact, {level_key(k): code for k, code in exact.items() if loose[level_key(k)] == 1}

    def codes(self, found: Sequence[str]) -> list[int]:
        """The code of each found level, then that of a gap. Letter case counts only if it must."""
        exact, loose = self._codes
        codes = [exact[k] if k in exact else loose.get(level_key(k), UNKNOWN) for k in found]
        codes.append(exact.get(MISSING, UNKNOWN) if self.gap_is_level else UNKNOWN)
        return codes


Input = Annotated[Numeric | Category, Field(discriminator="kind")]


@dataclass(slots=True)
class Term:
    """Design columns that belong together, such as a category's."""

    name: str
    inputs: list[str]
    labels: list[str]
    columns: range


class Encoding(Frozen):
    inputs: list[Input]
    interactions: list[Annotated[list[str], Field(min_length=2, max_length=4)]] = Field([])
    intercept: bool = True

    @cached_property
    def layout(self) -> "Layout":
        return Layout(self)

    def size(self) -> tuple[int, int]:
        """About how many columns there are, and numbers stored per row. Builds none of them."""
        by_name = {each.name: each for each in self.inputs}
        columns = cells = 0
        for names in [*([name] for name in by_name), *self.interactions]:
            members = [by_name[name] for name in names]
            count = math.prod(len(member.labels) for member in members)
            columns += count
            cells += 1 if all(isinstance(member, Category) for member in members) else count
        flags = sum(isinstance(each, Numeric) and each.flags_gaps for each in self.inputs)
        return columns + flags, cells + flags


class Layout:
    """Where each term lies in the design.

    First come the numeric inputs as they stand, so that plain data needs no copy; then other
    dense columns; then factors. A reference level has a column, but no coefficient.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.names = [each.name for each in encoding.inputs]
        self.numerics = [each for each in encoding.inputs if isinstance(each, Numeric)]
        self.numeric_names = [each.name for each in self.numerics]
        self.categories = [each for each in encoding.inputs if isinstance(each, Category)]
        self._by_name = {each.name: each for each in encoding.inputs}
        self._position = {name: i for i, name in enumerate(self.numeric_names)}
        self._position |= {each.name: i for i, each in enumerate(self.categories)}
        self.fills = np.array([math.nan if n.fill is None else n.fill for n in self.numerics])
        self._fills_gaps = any(each.fill is not None for each in self.numerics)
        self._flagged = [i for i, each in enumerate(self.numerics) if each.flags_gaps]
        crossed = [[self._by_name[name] for name in names] for names in encoding.interactions]
        self._dense = [[each] for each in self.numerics if each.knots] + [
            members for members in crossed if any(isinstance(m, Numeric) for m in members)
        ]
        self._crossed = [
            members for members in crossed if all(isinstance(m, Category) for m in members)
        ]
        self.width = 1 + len(self.numerics)
        self.factors: list[slice] = []
        self.terms = self._place_terms(encoding)
        self.labels = [INTERCEPT] * encoding.intercept + [k for t in self.terms for k in t.labels]
        #: The column of each of `labels`.
        self.columns = np.array(
            [0] * encoding.intercept + [c for term in self.terms for c in term.columns], np.intp
        )
        if len(set(self.labels)) < len(self.labels):
            twice = Counter(self.labels).most_common(1)[0][0]
            raise InputError(f"two coefficients would be named {quoted(twice)}: rename a column")
        self._unscaled = np.zeros(self.head - 1), np.ones(self.head - 1)
        self._starts = np.array([factor.start for factor in self.factors], np.intp)[:, None]

    def _place_terms(self, encoding: Encoding) -> list[Term]:
        placed: dict[tuple[str, ...], list[Term]] = {
            (each.name,): [Term(each.name, [each.name], [each.name], range(i + 1, i + 2))]
            for i, each in enumerate(self.numerics)
        }
        for members in self._dense:
            placed[tuple(m.name for m in members)] = [self._next_term(members)]
        for name in (self.numerics[i].name for i in self._flagged):
            label = f"{name}[missing]"
            placed[name,].append(Term(label, [name], [label], range(self.width, self.width + 1)))
            self.width += 1
        self.head = self.width
        factors: list[Sequence[Numeric | Category]] = [[each] for each in self.categories]
        for factor in [*factors, *self._crossed]:
            start, self.width = self.width, self.width + 1
            placed[tuple(m.name for m in factor)] = [self._next_term(factor)]
            self.factors.append(slice(start, self.width))
        if self.categories and not encoding.intercept:
            # As in R, the first category then has a coefficient for every level.
            first = self.categories[0]
            term = placed[first.name,][0]
            term.labels.insert(0, f"{first.name}[{first.levels[0]}]")
            term.columns = range(term.columns.start - 1, term.columns.stop)
        order = [*((name,) for name in self.names), *map(tuple, encoding.interactions)]
        return [term for key in order for term in placed[key]]

    def _next_term(self, members: Sequence[Numeric | Category]) -> Term:
        names = [member.name for member in members]
        labels = [":".join(parts) for parts in product(*(member.labels for member in members))]
        self.width += len(labels)
        return Term(":".join(names), names, labels, range(self.width - len(labels), self.width))

    def level_codes(self, table: Table) -> Ints:
        """Each row's level of each category, or UNKNOWN."""
        if not self.categories:
            return table.codes
        lookup: list[int] = []
        ends = []
        for category, found in zip(self.categories, table.levels.values(), strict=True):
            *codes, gap = category.codes(found)
            ends.append(len(lookup) - GAP)
            lookup += [gap, *codes]
        return np.array(lookup, np.intp).take(table.codes + np.array(ends, np.intp)[:, None])

    def encode(self, numbers: Floats, codes: Ints) -> Design:
        """The design of a table's `numbers` and `level_codes`."""
        flags = []
        if self._fills_gaps and (self._flagged or np.isnan(numbers.sum())):
            gaps = np.isnan(numbers)
            numbers, flags = np.where(gaps, self.fills, numbers), [gaps[:, self._flagged]]
        products = [
            reduce(_row_products, (self._written_out(m, numbers, codes) for m in members))
            for members in self._dense
        ]
        dense = np.hstack([numbers, *products, *flags]) if products or flags else numbers
        if self._crossed:
            codes = np.vstack([codes, *(self._cross(members, codes) for members in self._crossed)])
        index = codes + self._starts if self.factors else codes
        return Design(dense, *self._unscaled, index, self.factors)

    def _written_out(self, member: Numeric | Category, numbers: Floats, codes: Ints) -> Floats:
        position = self._position[member.name]
        if isinstance(member, Category):
            return np.asarray(codes[position, :, None] == np.arange(1, len(member.levels)), float)
        values = numbers[:, position]
        return member.spline.columns(values) if member.spline else values[:, None]

    def _cross(self, members: Sequence[Numeric | Category], codes: Ints) -> Ints:
        """One code for a combination of levels: 0 if any of them is a reference."""
        own = codes[[self._position[member.name] for member in members]]
        combined = np.zeros(own.shape[1], np.intp)
        for member, row in zip(members, own, strict=True):
            combined = combined * len(member.labels) + row - 1
        return np.where((own > 0).all(axis=0), combined + 1, 0)


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])
