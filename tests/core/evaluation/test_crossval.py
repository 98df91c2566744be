import numpy as np
import pytest
from sklearn import metrics

from logitd.core.errors import InputError
from tests.core.helpers import coefficients, cv, fit, probabilities, simulate

X, y = simulate(203, 3, strength=3)


def fold_ids(**options):
    return np.array(cv(X, y, predictions=True, **options).fold_ids, float)


def test_metrics_equal_scikit_learns_with_weights_and_ties():
    weights = 1 + np.arange(len(y)) % 4
    result = cv(
        X.round(),
        y,
        weights=weights,
        weight_kind="frequency",
        predictions=True,
        fold_ids=np.arange(len(y)) % 2,
    )
    chances, labels = np.array(result.probabilities), np.array(result.labels)
    for found, metric in (
        (result.metrics.auc, metrics.roc_auc_score),
        (result.metrics.log_loss, metrics.log_loss),
        (result.metrics.brier, metrics.brier_score_loss),
    ):
        assert found == pytest.approx(metric(y, chances.round(12), sample_weight=weights))
    right = np.where(y == 1, labels == "positive", labels == "negative")
    assert result.metrics.accuracy == pytest.approx(np.average(right, weights=weights))
    assert (
        result.metrics.confusion.positive.undecided
        == weights[(y == 1) & (labels == "undecided")].sum()
    )
    point = next(point for point in result.curve if point.up == 0.9)
    assert (point.coverage, point.error) == pytest.approx(
        (result.coverage, 1 - result.decided_accuracy)
    )


def test_folds_are_stratified_and_seeded():
    folds = fold_ids()
    for rows in (y == 0, y == 1, y >= 0):
        assert np.ptp(np.bincount(folds[rows].astype(int))) <= 1
    assert (folds == fold_ids(seed=0)).all()
    assert 0.6 < (folds != fold_ids(seed=1)).mean() < 0.95


def test_neighbouring_rows_share_a_fold_as_often_as_chance_has_it():
    columns, labels = simulate(70_000, 1)
    folds = np.array(cv(columns, labels, stratify=False, predictions=True).fold_ids)
    for distance in (1, 2, 5, 256, 512):
        assert (folds[distance:] == folds[:-distance]).mean() == pytest.approx(0.2, abs=0.01)


def test_a_group_stays_in_one_fold():
    groups = np.arange(len(y)) % 37
    folds = fold_ids(groups=groups)
    assert all(len(set(folds[groups == group])) == 1 for group in range(37))
    assert np.ptp(np.bincount(folds.astype(int))) <= 12


def test_time_ordered_folds_learn_only_from_earlier_rows():
    time = np.random.default_rng(0).integers(0, 30, len(y))
    result = cv(X, y, time=time, folds=3, predictions=True)
    folds = np.array(result.fold_ids, float)
    assert time[np.isnan(folds)].max() < time[folds == 0].min()
    for fold in range(3):
        earlier = time < time[folds == fold].min()
        expected = probabilities(fit(X[earlier], y[earlier]), X[folds == fold])
        assert np.array(result.probabilities)[folds == fold] == pytest.approx(expected)


def test_repeats_reshuffle_and_count_each_row_once():
    result = cv(X, y, repeats=3)
    assert len(result.fold_accuracy) == 15
    assert result.fold_accuracy[:5] == cv(X, y).fold_accuracy != result.fold_accuracy[5:10]
    assert sum(result.metrics.confusion.positive.model_dump().values()) == pytest.approx(y.sum())


def test_a_fold_with_one_class_to_learn_from_is_named():
    with pytest.raises(InputError, match=r"fold 0: .* one class"):
        cv(X, y, fold_ids=y)


def test_binary_accuracy_cuts_at_a_half_whatever_the_band():
    result = cv(X, y, predictions=True, thresholds={"up": 0.8, "down": 0.7})
    expected = metrics.accuracy_score(y, np.array(result.probabilities) >= 0.5)
    assert result.metrics.binary_accuracy == pytest.approx(expected)


def test_folds_by_time_and_group_never_learn_from_a_groups_later_rows():
    random = np.random.default_rng(0)
    groups = np.arange(len(y)) % 70
    time = groups + random.integers(0, 25, len(y))
    result = cv(X, y, time=time, groups=groups, folds=2, predictions=True)
    folds = np.array(result.fold_ids, float)
    for fold in range(2):
        held = folds == fold
        past = time < time[held].min()
        assert not set(groups[past]) & set(groups[held])
        assert (np.isin(groups, groups[past]) & ~past).any()
        expected = probabilities(fit(X[past], y[past]), X[held])
        assert np.array(result.probabilities)[held] == pytest.approx(expected)


def test_the_error_is_one_less_the_mean_accuracy():
    result = cv(X, y)
    assert result.error == pytest.approx(1 - np.mean(result.fold_accuracy))


def test_unscored_rows_count_as_wrong_at_a_half_too():
    result = cv(np.where(np.arange(len(y))[:, None] < 20, np.nan, X), y, predictions=True)
    right = (np.array(result.probabilities[20:]) >= 0.5) == y[20:]
    assert result.metrics.binary_accuracy == pytest.approx(right.sum() / len(y))


@pytest.mark.parametrize("roles", [{"groups": np.arange(len(y)) // 2}, {"weights": X[:, 0] ** 2}])
def test_the_auc_has_an_interval_only_for_a_simple_random_sample(roles):
    assert cv(X, y).metrics.auc_ci is not None
    assert cv(X, y, **roles).metrics.auc_ci is None


def test_the_data_behind_the_plots():
    result = cv(X, y, predictions=True)
    chances, bins = np.array(result.probabilities), result.scores.by_probability
    assert bins.positive == np.histogram(chances[y == 1], bins.edges)[0].tolist()
    assert bins.negative == np.histogram(chances[y == 0], bins.edges)[0].tolist()
    exact = np.column_stack(metrics.roc_curve(y, chances, drop_intermediate=False)[:2])
    assert {*map(tuple, np.round(result.scores.roc, 9))} <= {*map(tuple, exact.round(9))}
    assert len(result.scores.roc) > 100


def test_a_withheld_row_is_undecided_in_the_metrics_and_the_curve():
    wild = np.vstack([X, [1e4, 0, 0]]), np.append(y, coefficients(fit(X, y))[1] > 0)
    result, decided = (
        cv(*wild, predictions=True, outside=outside) for outside in ("withhold", "decide")
    )
    assert (result.rows_withheld, result.labels[-1], decided.rows_withheld) == (1, "undecided", 0)
    assert result.probabilities == decided.probabilities
    assert (decided.coverage - result.coverage) * len(wild[1]) == pytest.approx(1)
    point = next(point for point in result.curve if point.up == 0.9)
    assert point.coverage == pytest.approx(result.coverage)


def awkward_in_one_fold(trouble, folds):
    """Only the rows of fold 2 keep the last column from this trouble."""
    noise, others = np.random.default_rng(3).standard_normal(len(y)), folds != 2
    troubled = {
        "none": noise,
        "constant": np.ones(len(y)),
        "aliased": X[:, 0] - X[:, 1],
        "nearly aliased": X[:, 0] + 1e-6 * noise,
        "separating": y * (noise > 1),
        "in other units": 1e-7 * noise + 1e3,
    }[trouble]
    return np.column_stack([X, np.where(others, troubled, noise)])


@pytest.mark.parametrize(
    "trouble", ["none", "constant", "aliased", "nearly aliased", "separating", "in other units"]
)
def test_a_fold_equals_a_fit_on_its_rows_though_it_starts_from_the_last_fold(trouble):
    folds = np.arange(len(y)) % 4
    columns = awkward_in_one_fold(trouble, folds)
    found = np.array(cv(columns, y, fold_ids=folds, predictions=True).probabilities)
    for fold in range(4):
        held = folds == fold
        expected = probabilities(fit(columns[~held], y[~held]), columns[held])
        assert found[held] == pytest.approx(expected, abs=1e-7)


def test_a_level_that_is_pure_in_one_fold_is_shrunk_there_as_in_a_fit():
    folds = np.arange(len(y)) % 4
    level = np.where((np.arange(len(y)) < 60) & ((y == 0) | (folds == 2)), "rare", "usual")
    held = folds == 2

    def table(rows):
        return {"x": X[rows, 0], "kind": level[rows].tolist()}

    found = cv(table(folds >= 0), y, fold_ids=folds, predictions=True).probabilities
    model = fit(table(~held), y[~held])
    assert np.array(found)[held] == pytest.approx(probabilities(model, table(held)), abs=1e-7)


def test_a_fold_that_lacks_a_level_does_not_start_from_one_that_has_it():
    folds = np.arange(len(y)) % 4
    held = folds == 2
    level = np.where(held & (np.arange(len(y)) < 100), "a", np.where(X[:, 1] > 0, "b", "c"))

    def table(rows):
        return {"x": X[rows, 0], "kind": level[rows].tolist()}

    found = cv(table(folds >= 0), y, fold_ids=folds, predictions=True).probabilities
    known = held & (level != "a")
    expected = probabilities(fit(table(~held), y[~held]), table(known))
    assert np.array(found, float)[known] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    "solver",
    # The second comes near enough to count as converged, so its fold could lead the next.
    [{"name": "newton", "tol": 0.01}, {"name": "gradient_descent", "tol": 1e-5}],
)
def test_every_fold_uses_the_named_solver(solver):
    folds = np.arange(len(y)) % 4
    found = np.array(cv(X, y, fold_ids=folds, solver=solver, predictions=True).probabilities)
    for held in (folds == fold for fold in range(4)):
        expected = probabilities(fit(X[~held], y[~held], solver=solver), X[held])
        assert found[held] == pytest.approx(expected, abs=1e-12)


def test_repeats_are_averaged_in_every_metric():
    result = cv(*simulate(300, 3), repeats=3, thresholds={"up": 0.5, "down": 0.5})
    assert result.metrics.binary_accuracy == pytest.approx(result.metrics.accuracy)
