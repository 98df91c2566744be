import numpy as np
import pytest
from scipy.stats import chi2_contingency

from logitd.core.evaluation.drift import drift_of
from tests.core.helpers import fit, prediction, simulate


def drift(model, columns):
    baseline = model.report.baseline
    counts = baseline.counter(model.scoring.layout.inputs).count(prediction(model, columns).seen)
    return drift_of(baseline, counts)


def table(rows, random):
    """With ties, gaps, a rare level, and a long tail of levels that training partly lacks."""
    return {
        "amount": np.where(random.random(rows) < 0.2, np.nan, random.lognormal(0, 1, rows)),
        "count": random.poisson(0.1, rows),
        "kind": random.choice(["a", "b", "rare"], rows, p=[0.7, 0.29, 0.01]),
        "town": random.zipf(1.5, rows).clip(0, 300).astype(str),
    }


def test_psi_and_its_test_follow_their_definitions():
    model = fit({"kind": ["a"] * 60 + ["b"] * 40}, [0, 1] * 50)
    found = drift(model, {"kind": ["a"] * 15 + ["b"] * 35}).columns["kind"]
    assert found.psi == pytest.approx(-0.3 * np.log(0.3 / 0.6) + 0.3 * np.log(0.7 / 0.4))
    test = chi2_contingency([[60, 40], [15, 35]], correction=False, lambda_="log-likelihood")
    assert found.p_value == pytest.approx(test.pvalue)


@pytest.mark.parametrize("options", [{"penalty": {"strength": 0.01}}, {"shapes": "auto"}])
def test_unchanged_rows_seldom_raise_an_alarm_at_any_size(options):
    random, alarms = np.random.default_rng(0), []
    for trained in (60, 200, 1_000, 4_000) * 3:
        columns = table(trained, random)
        model = fit(
            columns, random.random(trained) < 0.3 + 0.3 * (columns["kind"] == "a"), **options
        )
        shifts = drift(model, columns).columns
        # A large category's baseline is of held-out features, which its own rows don't get again.
        held_out = {"town", "town[rows]"} if "town[rows]" in shifts else set()
        assert max(shifts[name].psi for name in shifts.keys() - held_out) < 1e-12
        for rows in (1, 3, 10, 30, 100, 300, 1_000, 10_000) * 3:
            alarms.append(bool(drift(model, table(rows, random)).what_moved()))
    assert np.mean(alarms) < 0.01


def test_a_slight_shift_is_no_alarm_however_sure():
    random = np.random.default_rng(0)
    model = fit(random.normal(size=(50_000, 1)), random.random(50_000) < 0.5)
    slight, large = (
        drift(model, random.normal(by, size=(50_000, 1))).columns["x1"] for by in (0.1, 0.4)
    )
    assert slight.p_value < 1e-20
    assert (slight.moved, large.moved) == (False, True)


def test_a_model_of_many_parameters_raises_no_alarm_for_its_own_overfit():
    random = np.random.default_rng(0)
    model = fit(
        random.normal(size=(200, 300)), random.random(200) < 0.5, penalty={"strength": 1e-4}
    )
    found = drift(model, random.normal(size=(2_000, 300)))
    assert found.score.psi > 0.25
    assert not found.what_moved()


def test_a_flood_of_one_unseen_level_is_an_alarm_even_where_some_are_usual():
    random = np.random.default_rng(0)
    model = fit(table(500, random), random.random(500) < 0.5, shapes="auto")
    assert drift(model, table(100, random) | {"town": ["unknown"] * 100}).moved == ["town"]


def test_a_penalised_models_score_is_tested():
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000, 3))
    model = fit(X, random.random(1_000) < 1 / (1 + np.exp(-X[:, 0])), penalty={"strength": 0.01})
    assert drift(model, X + np.array([1, 0, 0])).score.moved


@pytest.mark.parametrize(("before", "after"), [(0.02, 0.08), (0.0005, 0.02)])
def test_a_rare_flag_that_leaps_is_drift_although_its_psi_is_small(before, after):
    random = np.random.default_rng(0)
    flags = np.arange(20_000) % round(1 / before) == 1
    model = fit({"flag": flags}, random.random(20_000) < 0.3)
    found = drift(model, {"flag": random.random(5_000) < after})
    assert (found.moved, found.columns["flag"].psi < 0.1) == (["flag"], True)
    assert not drift(model, {"flag": random.random(100_000) < 1.4 * before}).moved


def test_a_flag_has_two_bins_however_rare_it_is():
    X, y = simulate(20_000, 2)
    X[:, 1] = np.isin(np.arange(20_000), [1, 2, 3, 4, 5])
    assert fit(X, y).report.baseline.columns[1].bins.edges == [1]
