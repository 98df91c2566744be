"""Leave out columns that are combinations of earlier ones, and orthogonalise those that nearly are.

A Gram matrix squares the condition number, so it can't tell the two apart. Where it is in doubt,
a column's residual on the earlier ones is worked out from the rows (Gram-Schmidt, repeated).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask, without
from logitd.core.errors import InputError
from logitd.core.features.blocks import Block
from logitd.core.features.scaling import Scaling
from logitd.core.solvers.linalg import DOUBTFUL, Factor, factorise
from logitd.core.solvers.problem import Problem

# The tolerance of R's glm: a residual below this share of its column is nothing.
_NEGLIGIBLE = 1e-11
# Nor is one that rounding in the columns which were subtracted could explain.
_ROUNDING = 100 * float(np.finfo(float).eps)
# Each round gains about four digits at the least, and doubles have sixteen.
_ROUNDS = 8


def with_full_rank(
    problem: Problem, scaling: Scaling, first: Sequence[int] = ()
) -> tuple[Problem, Scaling]:
    """Of columns that depend on each other, the last is left out. Those in `first` go ahead.

    The problem's prior counts as rows.
    """
    scaled, gram = problem, problem.gram()
    if not np.isfinite(gram).all():
        raise InputError(
            "a column's values differ by over 150 orders of magnitude: check its units"
        )
    sizes, order = (
        _raw_sizes(gram, scaling),
        _ahead(problem.columns, np.isin(problem.columns, first)),
    )
    for _ in range(_ROUNDS):
        factor = factorise(gram, order, DOUBTFUL)
        doubtful = factor.dependent[gram.diagonal()[factor.dependent] > 0]
        residuals = _residuals(gram, factor, doubtful, order)
        # Levels are 0 or 1, so among themselves they are either dependent or clearly not.
        involved = np.abs(residuals[1 : problem.head]).max(axis=0, initial=0) > DOUBTFUL**0.5
        doubtful, residuals = doubtful[involved], residuals[:, involved]
        norms = _norms(problem, residuals)
        basis = np.eye(problem.width) if scaling.basis is None else scaling.basis.copy()
        noise = _NEGLIGIBLE * sizes[doubtful] * np.abs(basis[doubtful, doubtful])
        real = norms > np.maximum(noise, _ROUNDING * (sizes @ np.abs(basis @ residuals)))
        replaced = real & (doubtful < problem.head)
        if not real.any():
            break
        if not replaced.any():
            # Only a dense column can be replaced, so the doubt must fall on one.
            order = without(order, without(factor.dependent, doubtful[real]))
            order = _ahead(order, order >= problem.head)
            continue
        basis[:, doubtful[replaced]] = (
            basis @ residuals[:, replaced] / norms[replaced] * problem.weight**0.5
        )
        scaling, order = replace(scaling, basis=basis), without(order, doubtful[~real])
        prior = None if scaled.prior is None else scaled.prior @ basis
        problem = replace(
            scaled, blocks=scaled.blocks.derive(partial(_in_basis, basis)), prior=prior
        )
        gram = problem.gram()
    else:
        factor = factorise(gram, order, DOUBTFUL)
    problem = problem.without(without(problem.columns, factor.columns))
    problem.has_full_rank = True
    return problem, scaling


def _ahead(columns: Ints, chosen: Mask) -> Ints:
    """With the chosen ones next after the intercept."""
    return columns[np.argsort(~(chosen | (columns == 0)), kind="stable")]


def _in_basis(basis: Floats, block: Block) -> Block:
    return block.with_features(block.x.in_basis(basis))


def _raw_sizes(gram: Floats, scaling: Scaling) -> Floats:
    """Each scaled column's norm before it was centred, which is what its rounding goes by."""
    shift = scaling.centre / scaling.scale
    squares = gram.diagonal() + 2 * shift * gram[0] + shift**2 * gram[0, 0]
    return np.asarray(np.sqrt(np.maximum(squares, gram.diagonal())))


def _residuals(gram: Floats, factor: Factor, doubtful: Ints, order: Ints) -> Floats:
    """For each doubtful column, the combination that takes away its fit on the earlier ones."""
    rank = np.zeros(len(gram), np.intp)
    rank[order] = np.arange(len(order))
    # The factor is triangular, so its first rows are the factor of the first columns.
    earlier = rank[factor.columns, None] < rank[doubtful]
    result = np.zeros((len(gram), len(doubtful)))
    projected = factor.root @ gram[np.ix_(factor.columns, doubtful)]
    result[factor.columns] = -factor.root.T @ (projected * earlier)
    result[doubtful, np.arange(len(doubtful))] = 1
    return result


def _norms(problem: Problem, combinations: Floats) -> Floats:
    def squares(block: Block) -> Floats:
        return np.array([block.repeats @ block.x.times(each) ** 2 for each in combinations.T])

    if not combinations.size:
        return np.empty(0)
    prior = 0 if problem.prior is None else ((problem.prior @ combinations) ** 2).sum(axis=0)
    return np.asarray(np.sqrt(problem.blocks.total(squares) + prior))
