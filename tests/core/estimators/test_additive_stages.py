"""Each stage of the learner earns its place."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.data.thinning import Thinning
from logitd.core.estimators.additive.smooths import LevelBasis
from logitd.core.model.effects import effects_of
from tests.core.estimators.test_additive_noise import pairs_of
from tests.core.helpers import fit, probabilities


def learned(X, logits, seed=0, **options):
    y = np.random.default_rng([seed, 1]).random(len(logits)) < expit(logits)
    return fit(X, y, **{"shapes": "auto"} | options)


def error(model, X, logits):
    return np.sqrt(np.mean((logit(probabilities(model, X)) - logits) ** 2))


def test_pairs_are_sought_among_the_strongest_columns():
    X = np.random.default_rng(0).integers(0, 4, (2_000, 40)) - 1.5
    model = learned(X, X[:, 20] + X[:, 30] + 0.7 * X[:, 20] * X[:, 30])
    assert pairs_of(model)[0] == ["x21", "x31"]


def test_a_second_search_fills_the_room_that_the_first_left():
    X = np.random.default_rng(0).standard_normal((2_000, 4))
    model = learned(X, X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3], shapes={"pairs": 2})
    assert sorted(pairs_of(model)) == [["x1", "x2"], ["x3", "x4"]]


def test_a_step_is_sharp_and_flat_on_both_sides():
    X = np.random.default_rng(0).random((6_000, 1))
    logits = 3.0 * (X[:, 0] > 0.4) - 1.5
    found = [error(learned(X, logits, seed), X, logits) for seed in range(4)]
    assert np.mean(found) < 0.16


def test_a_frequent_value_has_a_risk_of_its_own():
    random = np.random.default_rng(0)
    X = np.where(random.random((1_500, 1)) < 0.3, 0, random.standard_normal((1_500, 1)))
    logits = 0.5 * X[:, 0] + 1.5 * (X[:, 0] == 0)
    found = [error(learned(X, logits, seed), X, logits) for seed in range(4)]
    assert np.mean(found) < 0.13


@pytest.mark.parametrize("roles", [{}, {"groups": np.arange(900) // 3}, {"weights": [1.5] * 900}])
def test_only_independent_rows_give_intervals(roles):
    X = np.random.default_rng(0).standard_normal((900, 1))
    (effect,) = effects_of(learned(X, X[:, 0], **roles)).effects
    assert {each.ci is None for each in effect.bins} == {bool(roles)}


def test_the_basis_of_many_levels_is_their_centred_indicators():
    random = np.random.default_rng(0)
    shares, other = random.dirichlet([1] * 7), random.standard_normal((7, 3))
    basis, written = LevelBasis(np.ones(7), np.ones(7), -shares), np.eye(7) - shares
    for own, expected in ((basis, written), (basis.T**2, written.T**2), (basis**2, written**2)):
        assert_allclose(own @ other, expected @ other)
        assert_allclose(own @ other[:, 0], expected @ other[:, 0])
        assert_allclose(own[np.array([5, 2])], expected[[5, 2]])


@pytest.mark.parametrize("shapes", ["auto", {"max_bins": 4}])
def test_levels_are_learned_without_a_matrix_of_them_all(shapes):
    codes = np.arange(30_000) % 1_900
    X, logits = {"shop": codes.astype(str), "x": codes % 7}, 4.0 * (codes % 2) - 2
    tracemalloc.start()
    model = learned(X, logits, shapes=shapes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1_900**2
    assert error(model, X, logits) < 0.7


def test_subjects_own_risks_are_not_taken_for_pairs():
    found = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        X, own = random.standard_normal((150, 4)), random.normal(0, 2, 150)
        subjects = np.arange(150).repeat(20)
        found += bool(pairs_of(learned(X[subjects], own[subjects], seed, groups=subjects)))
    assert found <= 1


def test_an_interval_reaches_as_far_as_the_unshrunk_estimates():
    """A 2 by 2 table among noise, whose log odds ratio has Woolf's interval."""
    flag, y = np.repeat([0, 0, 1, 1], [60, 40, 45, 55]), np.repeat([0, 1, 0, 1], [60, 40, 45, 55])
    noise = np.random.default_rng(0).standard_normal((200, 8))
    model = fit(
        {"x1": flag.astype(str)} | dict(zip("abcdefgh", noise.T, strict=True)), y, shapes="auto"
    )
    (effect,) = (each for each in effects_of(model).effects if each.inputs == ["x1"])
    upper = np.log(60 * 55 / (40 * 45)) + 1.96 * np.sqrt(1 / 60 + 1 / 40 + 1 / 45 + 1 / 55)
    assert effect.bins[1].effect < upper / 5
    assert effect.bins[1].ci[1] == pytest.approx(upper / 2, rel=0.15)


def test_a_thinned_sample_keeps_the_odds_of_all_rows():
    y = np.arange(200_000) % 100 == 0
    rows = Rows(Table.of([], np.empty((len(y), 0))), 2.0 * y - 1, None, None, {}, 0)
    thinning = Thinning.of(rows.class_rows(), 10_000, 0)
    sample = thinning.for_fitting(thinning.kept(rows))
    assert logit((sample.sign > 0).mean()) - sample.offset[0] == pytest.approx(
        logit(0.01), abs=0.05
    )


def test_a_monotone_fit_converges_on_data_that_disagrees():
    X = np.random.default_rng(0).standard_normal((3_000, 2))
    model = learned(X, X[:, 0] ** 2 + X[:, 1] - 1, shapes={"monotone": {"x1": "up"}, "pairs": 0})
    assert model.summary.convergence.converged
