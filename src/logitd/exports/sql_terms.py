"""What each kind of term adds to the logit, in SQL."""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from itertools import groupby, product

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.features.bins import Bins, LevelGroups
from logitd.core.features.terms import (
    Category,
    Crossing,
    Fitted,
    GapFlag,
    Product,
    Shape,
    Slope,
    Spline,
    Term,
)
from logitd.core.features.terms.spline import CardinalBasis
from logitd.exports.dialects import case, number
from logitd.exports.sql_inputs import SqlInputs, is_among

_NOTHING = number(0)


@singledispatch
def contribution(term: Term, fitted: Fitted, sql: SqlInputs) -> list[str]:
    """A term's addends. Any doubts of its own are noted in `sql`."""
    assert isinstance(term, Slope | GapFlag | Product)
    weights = np.divide(fitted.coefficients, fitted.scale)
    return [
        f"{number(weight)} * ({column} - {number(centre)})"
        for column, weight, centre in zip(_columns(term, sql), weights, fitted.centre, strict=True)
        if weight
    ]


@contribution.register
def _shape(term: Shape, fitted: Fitted, sql: SqlInputs) -> list[str]:
    if term.untrained:
        sql.doubt(is_among(sql.value(term.name), term.untrained), is_scorable=True)
    sizes = [side.size(sql.inputs) for side in term.sides]
    return [_table(term.sides, np.reshape(fitted.coefficients, sizes), sql)]


@contribution.register
def _category(term: Category, fitted: Fitted, sql: SqlInputs) -> list[str]:
    return [_by_code(sql.value(term.column), enumerate(fitted.coefficients, term.has_reference))]


@contribution.register
def _curve(term: Spline, fitted: Fitted, sql: SqlInputs) -> list[str]:
    weights = np.divide(fitted.coefficients, fitted.scale)
    return [_spline(term, weights, sql), number(-float(weights @ fitted.centre))]


def _columns(term: Slope | GapFlag | Spline | Category | Product, sql: SqlInputs) -> list[str]:
    """As the design has them."""
    if isinstance(term, Product):
        return [
            " * ".join(parts) for parts in product(*(_columns(each, sql) for each in term.members))
        ]
    if isinstance(term, Slope):
        return [sql.filled(term.column)]
    if isinstance(term, Spline):
        return [_spline(term, weights, sql) for weights in np.eye(term.width(sql.inputs))]
    if isinstance(term, GapFlag):
        return [case([(f"{sql.value(term.column)} IS NULL", "1")], "0")]
    codes = range(term.has_reference, term.has_reference + term.width(sql.inputs))
    return [case([(str(code), "1")], "0", sql.value(term.column)) for code in codes]


def _by_code(code: str, effects: Iterable[tuple[int, float]]) -> str:
    return case(((str(at), number(effect)) for at, effect in effects if effect), _NOTHING, code)


@contribution.register
def _crossing(term: Crossing, fitted: Fitted, sql: SqlInputs) -> list[str]:
    shape = term.shape(sql.inputs)
    strides = [math.prod(shape[at + 1 :]) for at in range(len(shape))]
    parts = (
        f"{stride} * {sql.value(name)}" for stride, name in zip(strides, term.columns, strict=True)
    )
    cell = f"({' + '.join(parts)})"
    if term.absent:
        sql.doubt(f"{cell} IN ({', '.join(map(str, term.absent))})", is_scorable=True)
    cells = np.arange(math.prod(shape)).reshape(shape)
    with_coefficient = cells[
        tuple(
            slice(size - member.width(sql.inputs), None)
            for size, member in zip(shape, term.members, strict=True)
        )
    ]
    effects = zip(with_coefficient.ravel().tolist(), fitted.coefficients, strict=True)
    return [_by_code(cell, effects)]


def _spline(term: Spline, weights: Floats, sql: SqlInputs) -> str:
    value, knots = sql.filled(term.column), term.knots
    polynomials = []
    for start, powers in zip(
        [knots[0], *knots], CardinalBasis(knots).polynomials(weights), strict=True
    ):
        beyond = f"(({value} - {number(start)}) / {number(knots[-1] - knots[0])})"
        first, *others = np.trim_zeros(powers, "f").tolist() or [0]
        text = number(first)
        for power in others:
            text = f"({text} * {beyond} + {number(power)})"
        polynomials.append(text)
    return case(
        zip((f"{value} < {number(knot)}" for knot in knots), polynomials, strict=False),
        polynomials[-1],
    )


def _table(sides: Sequence[Bins], effects: Floats, sql: SqlInputs) -> str:
    """A value that has no bin gets no effect."""
    side, value = sides[0], sql.value(sides[0].column)
    results = [_table(sides[1:], own, sql) if sides[1:] else number(own) for own in effects]
    if isinstance(side, LevelGroups):
        groups = side.groups or range(len(results))
        if side.groups is None:
            return case(
                ((str(at), results[at]) for at in groups if results[at] != _NOTHING),
                _NOTHING,
                value,
            )
        members = (
            (", ".join(str(code) for code, own in enumerate(groups) if own == at), result)
            for at, result in enumerate(results)
        )
        return case(((f"{value} IN ({codes})", result) for codes, result in members), _NOTHING)
    ranges = len(side.edges) + 1
    branches = [(f"{value} IS NULL", results[-1] if side.has_gaps else _NOTHING)]
    branches += zip(
        (is_among(value, [code]) for code in side.special), results[ranges:], strict=False
    )
    # Neighbours with one effect need only the last of their edges.
    runs = groupby(zip(side.starts, results, strict=False), key=lambda pair: pair[1])
    branches += [(f"{value} < {number(list(run)[-1][0])}", result) for result, run in runs]
    return case(branches, results[ranges - 1])
