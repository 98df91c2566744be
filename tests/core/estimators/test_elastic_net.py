import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.helpers import coefficients, cv, fit, probabilities, simulate


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("rows", "columns", "strength"), [(40, 300, 0.03), (40, 300, 1e-4), (30_000, 12, 0.01)]
)
def test_the_optimality_conditions_hold(rows, columns, strength, l1_ratio):
    X, y = simulate(rows, columns, strength=2)
    X[:, 1] = X[:, 0]
    X *= np.geomspace(0.01, 100, columns)
    model = fit(X, y, penalty={"strength": strength, "l1_ratio": l1_ratio})
    residual = y - probabilities(model, X)
    slopes = coefficients(model)[1:] * X.std(axis=0)
    pull = residual @ X / X.std(axis=0) / rows / strength - (1 - l1_ratio) * slopes
    assert residual.mean() == pytest.approx(0, abs=1e-9)
    assert_allclose(pull[slopes != 0], l1_ratio * np.sign(slopes[slopes != 0]), atol=1e-5)
    assert (np.abs(pull[slopes == 0]) <= l1_ratio + 1e-5).all()
    assert model.summary.convergence.converged
    assert model.summary.aliased == []


def test_only_constant_columns_are_aliased():
    X, y = simulate(100, 2)
    summary = fit(
        np.column_stack([X, X[:, 0], np.full(100, 0.1)]), y, penalty={"strength": 0.1}
    ).summary
    assert summary.aliased == ["x4"]
    assert summary.inference is summary.statistics.aic is None


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_path_holds_the_losses_that_cross_validation_gives(l1_ratio):
    X, y = simulate(300, 15)
    model = fit(X, y, penalty={"strength": "cv", "l1_ratio": l1_ratio}, seed=3)
    chosen, path = model.summary.penalty.strength, model.summary.penalty.path
    assert chosen == path.strengths[np.argmin(path.log_loss)]
    for i in (5, np.argmin(path.log_loss), -1):
        penalty = {"strength": path.strengths[i], "l1_ratio": l1_ratio}
        assert cv(X, y, penalty=penalty, seed=3).metrics.log_loss == pytest.approx(
            path.log_loss[i], rel=1e-4
        )
    fixed = fit(X, y, penalty={"strength": chosen, "l1_ratio": l1_ratio})
    assert_allclose(coefficients(model), coefficients(fixed), atol=1e-7)


def test_each_fold_chooses_its_strength_from_its_own_training_rows():
    X, y = simulate(150, 6)
    penalty = {"strength": "cv", "l1_ratio": 1}
    result = cv(X, y, penalty=penalty, folds=2, predictions=True)
    held = np.array(result.fold_ids) == 0
    assert (
        result.fold_results[0].strength
        == fit(X[~held], y[~held], penalty=penalty).summary.penalty.strength
    )


def test_a_column_that_is_constant_in_a_fold_does_not_upset_the_path():
    X, y = simulate(300, 4, 2, 2)
    rare = np.eye(300)[:, [5, 50, 100]]
    plain, shifted = (
        fit(np.hstack([X, rare + shift]), y, penalty={"strength": "cv"}) for shift in (0, 0.1)
    )
    assert_allclose(
        shifted.summary.penalty.path.log_loss, plain.summary.penalty.path.log_loss, rtol=1e-5
    )


def test_the_paths_standard_error_is_that_of_the_folds_losses():
    X, y = simulate(300, 4)
    path = fit(X, y, penalty={"strength": "cv"}).summary.penalty.path
    folds = cv(X, y, penalty={"strength": path.strengths[5]}).fold_results
    losses = [fold.metrics.log_loss for fold in folds]
    assert path.log_loss_std_error[5] == pytest.approx(np.std(losses, ddof=1) / 5**0.5, rel=1e-2)
