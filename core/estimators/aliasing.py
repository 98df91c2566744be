"""Leave out columns that are combinations of earlier ones, and orthogonalise those that nearly are.

A Gram matrix squares the condition number, so it can't tell the two apart. Where it is in doubt,
a column's residual on the earlier ones is worked out from the rows (Gram-Schmidt, repeated).
"""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Ints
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
_ROUNDS = 5


def with_full_rank(problem: Problem, scaling: Scaling) -> tuple[Problem, Scaling]:
    scaled, gram = problem.blocks, problem.gram()
    if not np.isfinite(gram).all():
        raise InputError(
            "a column's values differ by over 150 orders of magnitude: check its units"
        )
    sizes = _raw_sizes(gram, scaling)
    for rounds_left in reversed(range(_ROUNDS)):
        factor = factorise(gram, problem.columns, DOUBTFUL)
        # Only a dense column can be replaced. A level's is 0 or 1, and so is rarely in real doubt.
        doubtful = factor.dependent[(factor.dependent < problem.head) & (rounds_left > 0)]
        residuals = _residuals(gram, factor, doubtful, problem.columns)
        norms = _norms(problem, residuals)
        basis = np.eye(problem.width) if scaling.basis is None else scaling.basis.copy()
        noise = _NEGLIGIBLE * sizes[doubtful] * np.abs(basis[doubtful, doubtful])
        real = norms > np.maximum(noise, _ROUNDING * (sizes @ np.abs(basis @ residuals)))
        if not real.any():
            problem = problem.without(factor.dependent)
            break
        basis[:, doubtful[real]] = basis @ residuals[:, real] / norms[real] * problem.weight**0.5
        scaling = replace(scaling, basis=basis)
        blocks = scaled.derive(partial(_in_basis, basis))
        problem = replace(problem.without(doubtful[~real]), blocks=blocks)
        gram = problem.gram()
    problem = copy(problem)
    problem.has_full_rank = True
    return problem, scaling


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

    return np.sqrt(problem.blocks.total(squares)) if combinations.size else np.empty(0)
