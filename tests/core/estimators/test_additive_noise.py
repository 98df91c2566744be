"""Shapes must not learn what is not there: from few rows, heavy weights, or repeated subjects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from logitd.core.model.effects import effects_of
from tests.core.helpers import cv, fit, prediction, probabilities


def pairs_of(model):
    return [term.columns for term in model.scoring.terms if len(term.columns) == 2]


def test_pairs_are_hardly_ever_found_in_noise():
    random = np.random.default_rng(0)
    fits = (
        fit(random.random((400, 12)), random.random(400) < 0.5, shapes="auto") for _ in range(40)
    )
    assert sum(bool(pairs_of(model)) for model in fits) <= 2


def test_a_clear_pair_is_found_in_as_few_rows():
    random = np.random.default_rng(0)
    X = random.standard_normal((400, 12))
    model = fit(X, random.random(400) < expit(1.5 * X[:, 0] * X[:, 1]), shapes="auto")
    assert pairs_of(model) == [["x1", "x2"]]


def test_pairs_cost_a_short_table_of_many_alike_columns_nothing():
    random = np.random.default_rng(0)

    def spectra(rows):
        X = np.exp(random.standard_normal((rows, 60)).cumsum(axis=1) / 8)
        return X, random.random(rows) < expit(3 * (X[:, 10] - X[:, 40] + X[:, 55] - 1))

    new, with_pairs, harm = spectra(3_000), 0, 0
    for X, y in map(spectra, [200] * 16):
        if pairs_of(model := fit(X, y, shapes="auto")):
            own, plain = (
                prediction(each, *new) for each in (model, fit(X, y, shapes={"pairs": 0}))
            )
            with_pairs, harm = with_pairs + 1, harm + own.metrics.log_loss - plain.metrics.log_loss
    assert with_pairs <= 4
    assert harm / 16 < 0.007


@pytest.mark.parametrize("rows", [200, 500])
def test_intervals_cover_a_weak_effect_that_the_fit_shrinks(rows):
    covered = {0: [], 1: []}
    for seed in range(40):
        random = np.random.default_rng(seed)
        X = random.standard_normal((rows, 10))
        X[:, 0] = X[:, 0] > 0
        parts = (X[:, :2] - X[:, :2].mean(axis=0)) * [0.5, 0.8]
        model = fit(X, random.random(rows) < expit(parts.sum(axis=1) - 0.5), shapes="auto")
        effects = {
            each.inputs[0]: each for each in effects_of(model).effects if not each.inputs[1:]
        }
        assert all(
            b.ci is None or b.ci[0] < b.ci[1] for each in effects.values() for b in each.bins
        )
        for at, found in covered.items():
            effect = effects[f"x{at + 1}"]
            bins = np.digitize(X[:, at], effect.sides[0].edges)
            true = np.bincount(bins, parts[:, at]) / np.bincount(bins)
            found += [
                b.ci[0] <= t <= b.ci[1] for b, t in zip(effect.bins, true, strict=True) if b.ci
            ]
    assert all(len(found) > 20 and np.mean(found) >= 0.9 for found in covered.values())


def test_a_share_of_the_negatives_with_weights_is_learned_as_well_as_without():
    random = np.random.default_rng(0)
    X = {
        "x": random.standard_normal(60_000),
        "app": random.zipf(1.4, 60_000).clip(0, 99).astype(str),
    }
    risk = expit(np.sin(2 * X["x"]) + random.normal(0, 1.5, 100)[X["app"].astype(int)] - 5.5)
    y = random.random(60_000) < risk
    kept = y | (random.random(60_000) < 1 / 20)
    sample, weights = {name: each[kept] for name, each in X.items()}, np.where(y[kept], 1, 20)
    weighted = fit(sample, y[kept], weights=weights, weight_kind="sampling", shapes="auto")
    plain = fit(sample, y[kept], shapes="auto")
    difference = logit(probabilities(plain, sample)) - logit(probabilities(weighted, sample))
    assert_allclose(difference, np.log(20), atol=0.1)
    assert probabilities(weighted, X).sum() == pytest.approx(y.sum(), rel=0.1)
    bins = effects_of(weighted).effects[0].bins
    rate = sum(each.rows * each.event_rate for each in bins) / sum(each.rows for each in bins)
    assert rate == pytest.approx(np.average(y[kept], weights=weights))


@pytest.mark.parametrize("counted", [False, True])
def test_shapes_do_not_memorise_subjects(counted):
    """Each subject has one outcome, and heights and towns that tell it from the others."""
    random = np.random.default_rng(0)
    X, visits = random.standard_normal((250, 4)), random.geometric(0.15, 250)
    y, towns = random.random(250) < expit(X[:, 0]), random.integers(0, 80, 250).astype(str)
    rows = np.arange(250) if counted else np.arange(250).repeat(visits)
    columns = {f"x{at}": X[rows, at] for at in range(4)}
    fields = {"groups": rows} | ({"weights": visits, "weight_kind": "frequency"} if counted else {})
    linear = cv(columns, y[rows], **fields).metrics.log_loss
    shaped = cv(columns | {"town": towns[rows]}, y[rows], shapes="auto", **fields).metrics.log_loss
    assert shaped < 1.06 * linear


def test_a_few_large_sites_cost_nothing_in_columns_that_vary_within_them():
    random = np.random.default_rng(0)
    sites, X = np.arange(8_000) // 400, random.standard_normal((8_000, 3))
    X[:, 2] = random.standard_normal(20)[sites]
    y = random.random(8_000) < expit(np.sin(3 * X[:, 0]) + random.standard_normal(20)[sites])
    losses = [
        prediction(fit(columns, y, shapes="auto", groups=groups), columns, y).metrics.log_loss
        for columns, groups in ((X, sites), (X[:, :2], None))
    ]
    assert losses[0] < 1.003 * losses[1]
