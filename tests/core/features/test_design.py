import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from logitd.core.data.rows import Rows
from logitd.core.features.design import Design
from logitd.core.solvers.likelihood import block_sums


def design_and_matrix(rows, levels, order):
    random = np.random.default_rng(0)
    dense = np.asarray(random.normal(5, 2, (rows, 3)), order=order)
    centre, scale = np.array([4.0, 5, 6]), np.array([1.0, 2, 3])
    starts = np.cumsum([4, *levels])
    codes = np.array([random.integers(0, count, rows) for count in levels], np.intp).reshape(
        -1, rows
    )
    factors = [slice(start, start + count) for start, count in zip(starts, levels, strict=False)]
    dummies = [np.eye(count)[row] for count, row in zip(levels, codes, strict=True)]
    matrix = np.column_stack([np.ones(rows), (dense - centre) / scale, *dummies])
    return Design(dense, centre, scale, codes + starts[:-1, None], factors), matrix


@pytest.mark.parametrize(
    "levels", [[], [3], [4, 2, 7], [2] * 10, [3, 200, 2, 2], [13] * 3 + [2] * 90]
)
@pytest.mark.parametrize(("rows", "order"), [(50, "C"), (40_000, "C"), (40_000, "F")])
def test_products_equal_those_of_the_written_out_matrix(levels, rows, order):
    design, matrix = design_and_matrix(rows, levels, order)
    random = np.random.default_rng(1)
    coef, weights = random.standard_normal(design.width), random.random(rows)
    gram = matrix.T @ (matrix * weights[:, None])
    assert_allclose(design.matrix(), matrix)
    assert_allclose(design.times(coef), matrix @ coef, atol=1e-12)
    assert_allclose(design.transposed_times(weights), weights @ matrix, atol=1e-8)
    assert_allclose(design.gram(weights), gram, atol=1e-8)
    assert_allclose(design.quadratic(gram), ((matrix @ gram) * matrix).sum(axis=1), rtol=1e-9)
    assert_allclose(design.squares(weights, coef), weights @ (matrix - coef) ** 2)


def test_derivatives_equal_finite_differences():
    design, _ = design_and_matrix(50, [3], "C")
    random = np.random.default_rng(2)
    block = Rows(design, random.choice([-1.0, 1], 50), random.random(50), random.random(50), {}, 0)
    coef = random.normal(0, 0.5, design.width)
    sums = block_sums(block, coef, with_hessian=True)
    assert_allclose(
        sums.gradient,
        approx_fprime(coef, lambda c: block_sums(block, c, with_hessian=False).loss),
        atol=1e-5,
    )
    assert_allclose(
        sums.hessian,
        approx_fprime(coef, lambda c: block_sums(block, c, with_hessian=False).gradient),
        atol=1e-5,
    )
