"""A weak prior for levels whose rows hold one class, which have no finite estimate without it.

It touches those levels alone, and leaves the other coefficients near their maximum likelihood.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints, without
from logitd.core.data.partitions import Partitions
from logitd.core.features.blocks import Block
from logitd.core.features.inputs import Inputs
from logitd.core.features.layout import Layout
from logitd.core.features.scaling import Scaling
from logitd.core.features.terms import Category, Crossing, GapFlag, Product, Slope, Term
from logitd.core.solvers.problem import Problem

# The deviation of Gelman and others (2008) for a weakly informative prior on the logit.
_DEVIATION = 2.5
# Rows of one class say nothing of a level's interactions. This keeps those at the average, so that
# the level's effect has one sign for all rows.
_INTERACTION_DEVIATION = 0.25
# A 0/1 column with fewer rows on one side is a rare level written as a number.
_FEW_ROWS = 10


#: A weighted sum of the unscaled coefficients, by column, that has a standard normal prior.
Contrast = dict[int, float]


@dataclass(slots=True)
class PureLevel:
    """A level, a gap flag or the rare side of a 0/1 column, whose rows hold one class."""

    name: str
    #: The design's column for it. A reference level has one too.
    column: int
    effect: Contrast
    interactions: list[Contrast]
    #: Whether its rows are those with a 0 in `column`.
    is_zero_side: bool = False


def pure_levels(layout: Layout, unscaled: Partitions[Block]) -> list[PureLevel]:
    """`unscaled` holds the rows as `layout` encodes them."""
    placed = list(zip(layout.terms, layout.spans, strict=True))
    categories = [(term, span) for term, span in placed if isinstance(term, Category)]
    binary = [(term, span.start) for term, span in placed if _may_be_binary(term, layout.inputs)]
    if not categories and not binary:
        return []
    factors = [layout.factors.index(slice(span.start - 1, span.stop)) for _, span in categories]
    columns = [column for _, column in binary]
    by_level, by_side = unscaled.total(lambda block: _class_counts(block, factors, columns))
    found = [
        each for term, span in categories for each in _of_category(term, span, by_level, layout)
    ]
    for (term, column), (*sides, others) in zip(binary, by_side, strict=True):
        is_flag = isinstance(term, GapFlag)
        # The side of the ones comes first: where both sides hold one class, one prior serves.
        for value in (1, 0) if layout.intercept and not is_flag else (1,):
            counts = sides[value]
            if not others.any() and _is_pure(counts) and (is_flag or counts.sum() < _FEW_ROWS):
                crossed = [] if is_flag else list(_interactions(term.name, np.ones(1), layout))
                effect = {column: 1 / _DEVIATION}
                found.append(PureLevel(term.name, column, effect, crossed, is_zero_side=value == 0))
                break
    return found


def _may_be_binary(term: Term, inputs: Inputs) -> bool:
    if isinstance(term, Slope):
        return inputs.numbers[term.column].range == (0, 1)
    return isinstance(term, GapFlag)


def _is_pure(counts: Floats) -> bool:
    return bool(np.count_nonzero(counts) == 1)


def _class_counts(block: Block, factors: list[int], columns: list[int]) -> tuple[Floats, Floats]:
    """Rows by class: for each column of the factors, and for 0, 1 and else in each dense column."""
    positive, counts = block.sign > 0, block.weights if block.has_counts else None
    by_level, by_side = np.zeros(2 * block.x.width), np.zeros((len(columns), 6))
    for factor in factors:
        by_level += np.bincount(2 * block.x.index[factor] + positive, counts, len(by_level))
    for sides, column in zip(by_side, columns, strict=True):
        values = block.x.dense[:, column - 1]
        sides += np.bincount(np.where(values == 0, 0, 4 - 2 * (values == 1)) + positive, counts, 6)
    return by_level.reshape(-1, 2), by_side.reshape(-1, 3, 2)


def _of_category(
    term: Category, span: slice, counts: Floats, layout: Layout
) -> Iterator[PureLevel]:
    """Each is shrunk toward the row-weighted mean of the levels that hold both classes.

    That mean doesn't move with any pure level, so each ends on the side of the class that it holds.
    """
    levels = layout.inputs.categories[term.column].levels
    columns = np.arange(span.stop - len(levels), span.stop)
    rows, classes = counts[columns].sum(axis=1), np.count_nonzero(counts[columns], axis=1)
    for at in np.flatnonzero(classes == 1).tolist() if len(levels) > 1 else []:
        others = rows * (classes == 2 if (classes == 2).any() else columns != columns[at])
        weights = -others / others.sum()
        weights[at] = 1
        crossed = list(_interactions(term.column, weights[1:], layout))
        effect = _contrast(columns, weights / _DEVIATION)
        yield PureLevel(f"{term.column}[{levels[at]}]", int(columns[at]), effect, crossed)


def _contrast(columns: Ints, weights: Floats) -> Contrast:
    used = np.flatnonzero(weights)
    return dict(zip(columns[used].tolist(), weights[used].tolist(), strict=True))


def _interactions(name: str, weights: Floats, layout: Layout) -> Iterator[Contrast]:
    """The same weighted sum over an input's coefficients, within each of its interactions."""
    inputs = layout.inputs
    for term, span in zip(layout.terms, layout.spans, strict=True):
        if isinstance(term, Product | Crossing) and name in term.columns and span.stop > span.start:
            ranges = [inputs.numbers[m.column].range for m in term.members if isinstance(m, Slope)]
            largest = math.prod(max(map(abs, each)) for each in ranges if each)
            columns = np.arange(span.start, span.stop).reshape(
                [m.width(inputs) for m in term.members]
            )
            for row in np.moveaxis(columns, term.columns.index(name), -1).reshape(-1, len(weights)):
                yield _contrast(row, weights * largest / _INTERACTION_DEVIATION)


def not_aliased(levels: list[PureLevel], problem: Problem, layout: Layout) -> list[PureLevel]:
    """An aliased level has no effect of its own to shrink."""
    aliased = set(without(layout.columns, problem.columns).tolist())
    return [level for level in levels if level.column not in aliased]


def prior_on(contrasts: list[Contrast], scaling: Scaling) -> Floats:
    rows = np.zeros((len(contrasts), len(scaling.scale)))
    for row, contrast in zip(rows, contrasts, strict=True):
        row[list(contrast)] = list(contrast.values())
    return scaling.scaled_gradient(rows)


def other_rows(levels: list[PureLevel], problem: Problem, scaling: Scaling) -> Problem:
    """The problem without the rows of these levels."""
    marker = np.zeros(problem.width)
    for level in levels:
        marker[level.column] += -1 if level.is_zero_side else 1
        marker[0] += level.is_zero_side
    coef = scaling.scaled(marker)
    return problem.on(problem.blocks.derive(lambda block: block.where(block.x.times(coef) < 0.5)))
