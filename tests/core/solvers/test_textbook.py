import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.core.helpers import codes, coefficients, fit, message, simulate

X, y = simulate(120, 2)
X = X * [1, 3] + [0, 4]
DESIGN = np.column_stack([np.ones(len(X)), X])
INIT = [0.5, -0.2, 0.1]


def loss(coef):
    return (np.logaddexp(0, DESIGN @ coef) - y * (DESIGN @ coef)).sum()


def gradient(coef):
    return (expit(DESIGN @ coef) - y) @ DESIGN


def damped_newton(coef):
    chances = expit(DESIGN @ coef)
    return coef - 0.5 * np.linalg.solve(
        DESIGN.T * (chances * (1 - chances)) @ DESIGN, gradient(coef)
    )


def best_step(coef):
    return min((coef - step * gradient(coef) for step in (0.0005, 0.002, 0.01)), key=loss)


@pytest.mark.parametrize(
    ("solver", "step"),
    [
        ({"name": "newton", "damping": 0.5}, damped_newton),
        ({"name": "gradient_descent", "steps": [0.0005, 0.002, 0.01]}, best_step),
        (
            {"name": "gradient_descent", "steps": [0.001]},
            lambda coef: coef - 0.001 * gradient(coef),
        ),
    ],
)
def test_options_are_followed_to_the_letter(solver, step):
    path = [np.array(INIT)]
    while np.linalg.norm(gradient(path[-1])) >= 0.5 and len(path) <= 40:
        path.append(step(path[-1]))
    model = fit(X, y, solver=solver | {"init": INIT, "tol": 0.5, "max_iter": 40})
    convergence = model.summary.convergence
    assert_allclose(coefficients(model), path[-1], rtol=1e-9)
    assert_allclose(convergence.loss_history, list(map(loss, path)))
    assert convergence.iterations == len(path) - 1
    assert convergence.stopped_by == (
        "tol" if np.linalg.norm(gradient(path[-1])) < 0.5 else "max_iter"
    )
    assert convergence.gradient_norm == pytest.approx(np.linalg.norm(gradient(path[-1])))
    assert not convergence.converged
    assert "not_converged" in codes(model)


def test_a_single_row_step_is_one_rows_gradient():
    solver = {"name": "sgd", "step": 0.01, "init": INIT, "max_iter": 1}
    possible = INIT - 0.01 * (expit(DESIGN @ INIT) - y)[:, None] * DESIGN
    found = [coefficients(fit(X, y, solver=solver | {"seed": seed})) for seed in (0, 0, 1)]
    assert all(np.abs(possible - each).max(axis=1).min() < 1e-12 for each in found)
    assert found[0].tolist() == found[1].tolist() != found[2].tolist()


@pytest.mark.parametrize(
    ("solver", "within"), [("newton", 1e-9), ("gradient_descent", 1e-9), ("sgd", 5e-3)]
)
def test_a_name_alone_is_enough_on_unscaled_correlated_columns(solver, within):
    columns, labels = simulate(500, 6)
    columns[:, 1] = columns[:, 0] + 0.1 * columns[:, 1]
    columns = (columns + 20) * np.geomspace(1e-5, 1e5, 6)
    summary = fit(columns, labels, solver=solver).summary
    assert summary.statistics.deviance == pytest.approx(
        fit(columns, labels).summary.statistics.deviance, rel=within
    )
    assert summary.convergence.converged == (solver != "sgd")
    assert len(summary.convergence.loss_history) <= 1_000


@pytest.mark.parametrize(
    "solver",
    [
        {"name": "gradient_descent", "steps": [1e300], "max_iter": 5},
        {"name": "gradient_descent", "steps": [1], "max_iter": 50},
        {"name": "newton", "init": [9, 9, 9]},
        {"name": "sgd", "step": 50, "max_iter": 100},
    ],
)
def test_a_run_that_diverges_says_so(solver):
    model = fit(X, y, solver=solver)
    assert "diverged" in message(model, "not_converged")
    assert np.isfinite(coefficients(model)).all()


def test_a_run_that_is_only_slow_says_that_it_stopped_short():
    model = fit(X, y, solver={"name": "gradient_descent", "steps": [1e-5], "max_iter": 5})
    assert "stopped short" in message(model, "not_converged")
