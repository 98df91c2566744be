import gc
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pydantic import ValidationError
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

from logitd.core.data.partitions import use_threads
from logitd.core.data.reading import TrainingData
from logitd.core.errors import InputError
from logitd.core.estimators.additive.monotone import isotonic
from logitd.core.features.edges import choose_edges, fine_stretches
from logitd.core.limits import Limits
from logitd.core.model.effects import effects_of
from logitd.core.model.migration import opened
from logitd.core.model.train import train
from logitd.core.options import FitOptions
from tests.core.helpers import cv, dataset, fit, labels, prediction, probabilities, simulate


def truth(X):
    curve, step = np.sin(X["a"]), (X["b"] > 6) * 1.0
    return curve + step + np.where(X["g"] == "u", 0.3, -0.3) * (X["c"] - 5) - 1


def draw(rows, seed=0):
    random = np.random.default_rng(seed)
    X = dict(zip(["a", "b", "c", "noise"], random.uniform(0, 10, (4, rows)).round(3), strict=True))
    X["g"] = random.choice(["u", "v"], rows)
    return X, (random.random(rows) < expit(truth(X))).astype(float)


X, y = draw(6_000)
NEW, _ = draw(3_000, 1)
MODEL = fit(X, y, shapes="auto")


def error(model, **roles):
    return np.sqrt(np.mean((logit(probabilities(model, NEW, **roles)) - truth(NEW)) ** 2))


def effects(model):
    return {tuple(each.inputs): each for each in effects_of(model).effects}


def test_it_finds_a_curve_a_step_and_a_pair_and_nothing_else():
    assert (MODEL.summary.estimator, MODEL.summary.convergence.converged) == ("additive", True)
    assert error(MODEL) < 0.2 < 0.9 < error(fit(X, y))
    found = effects(MODEL)
    assert {*list(found)[:3]} == {("c", "g"), ("a",), ("b",)}
    assert all(each.importance < 0.08 for each in list(found.values())[3:])


def test_a_logit_is_the_baseline_plus_one_look_up_for_each_table():
    found, total = effects_of(MODEL), 0
    for effect in found.effects:
        cell = 0
        for side in effect.sides:
            values, is_number = NEW[side.column], side.kind == "ranges"
            at = np.digitize(values, side.edges) if is_number else values == "v"
            cell = cell * (len(side.edges) + 1 if is_number else 2) + at
        total += np.array([each.effect for each in effect.bins])[cell]
        assert sum(each.rows for each in effect.bins) == len(y)
        assert sum(each.rows * (each.event_rate or 0) for each in effect.bins) == pytest.approx(
            y.sum()
        )
        assert abs(sum(each.rows * each.effect for each in effect.bins)) < 1e-3 * len(y)
    assert_allclose(logit(probabilities(MODEL, NEW)), found.baseline + total, atol=1e-9)
    alone = [
        probabilities(MODEL, {k: v[row : row + 1] for k, v in NEW.items()})[0] for row in range(30)
    ]
    assert_allclose(alone, probabilities(MODEL, NEW)[:30], rtol=1e-12)


def test_reasons_add_up_and_the_reported_figures_are_those_of_the_stored_model():
    result = prediction(MODEL, X, y, explain=5)
    sums = result.reasons.contributions.sum(axis=1)
    assert_allclose(sums, logit(result.probabilities) - MODEL.scoring.intercept, atol=1e-9)
    assert MODEL.summary.metrics.log_loss == pytest.approx(log_loss(y, result.probabilities))
    assert MODEL.summary.statistics.null_deviance == pytest.approx(
        2 * len(y) * log_loss(y, [y.mean()] * len(y))
    )


def test_edges_are_round_and_neighbours_that_do_not_differ_are_merged():
    found = effects(MODEL)
    assert all(edge == round(edge, 2) for edge in found["a",].sides[0].edges)
    assert len(found["noise",].bins) <= 12 < len(found["a",].bins)
    assert choose_edges([fine_stretches(np.arange(6.0), np.ones(6), 160)]) == [[1, 2, 3, 4, 5]]


def test_one_thread_gives_the_same_bits_as_two():
    rows, results = draw(30_000), []
    for threads in (1, 2):
        use_threads(threads)
        results.append(fit(*rows, shapes="auto").model_dump_json())
    assert results[0] == results[1]


def test_large_data_with_rare_events_is_learned_on_a_sample_and_finished_on_all_rows():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (400_000, 2))
    true = np.sin(x[:, 0]) - 5
    model = fit(x, events := random.random(len(x)) < expit(true), shapes="auto")
    chances = probabilities(model, x)
    assert np.sqrt(np.mean((logit(chances) - true) ** 2)) < 0.1
    assert chances.mean() == pytest.approx(events.mean(), rel=2e-3)


def test_passes_over_the_rows_leave_no_arrays_to_the_garbage_collector():
    """Workers collect rarely, so what each pass left would add up to many times the data."""
    rows, events = draw(130_000)
    gc.disable()
    tracemalloc.start()
    try:
        fit(rows, events, shapes="auto")
        before = tracemalloc.get_traced_memory()[0]
        gc.collect()
        assert before - tracemalloc.get_traced_memory()[0] < rows["a"].nbytes
    finally:
        tracemalloc.stop()
        gc.enable()


def test_noise_and_useless_levels_cost_next_to_nothing():
    random = np.random.default_rng(0)
    noise = {f"n{i}": random.random(400) for i in range(12)} | {
        "g": random.integers(0, 60, 400).astype(str)
    }
    assert cv(noise, random.random(400) < 0.5, shapes="auto").metrics.log_loss < 0.705


def test_a_wide_nearly_separable_table_does_not_run_away():
    rows = load_breast_cancer(return_X_y=True)
    ridge = cv(*rows, penalty={"strength": 0.003}).metrics.log_loss
    assert cv(*rows, shapes="auto").metrics.log_loss < 1.25 * ridge


def test_weights_and_offsets():
    counts = np.arange(len(y)) % 3
    repeated = fit(
        {k: v.repeat(counts) for k, v in X.items()}, y.repeat(counts), shapes={"pairs": 0}
    )
    weighted = fit(X, y, weights=counts, weight_kind="frequency", shapes={"pairs": 0})
    assert np.std(logit(probabilities(weighted, NEW)) - logit(probabilities(repeated, NEW))) < 0.03
    known = fit(X, y, offset=np.sin(X["a"]), shapes="auto")
    assert effects(known)["a",].importance < 0.1
    assert error(known, offset=np.sin(NEW["a"])) < error(MODEL)
    assert effects(fit(X, y, weights=counts + 0.5, shapes="auto"))["a",].bins[0].ci is None


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([None, 5]))
def test_monotone_is_exact_also_with_pairs_gaps_and_data_that_disagrees(seed, max_bins):
    rows, events = draw(1_500, seed)
    rows["c"][:100] = np.nan
    shapes = {
        "monotone": {"a": "down", "c": "up"},
        "pairs": [["c", "g"], ["a", "c"]],
        "max_bins": max_bins,
    }
    model, grid = fit(rows, events, shapes=shapes), np.linspace(-1, 11, 200)
    assert model.summary.convergence.converged
    for name, sign in (("a", -1), ("c", 1)):
        new = {k: v[90:110].repeat(200) for k, v in rows.items()} | {name: np.tile(grid, 20)}
        steps = sign * np.diff(probabilities(model, new).reshape(20, 200))
        assert steps.min() >= 0
        assert steps.max() > 0 or name == "a"


def test_monotone_holds_at_a_top_code_that_nobody_declared():
    random = np.random.default_rng(0)
    debt = random.choice([*range(10), 100], 3_000)
    events = random.random(3_000) < np.where(debt == 100, 0.05, 0.2 + debt / 20)
    model = fit({"debt": debt}, events, shapes={"monotone": {"debt": "up"}})
    assert np.diff(probabilities(model, {"debt": [0, 9, 99, 100]})).min() >= 0


def test_one_row_is_no_special_value_whatever_its_sampling_weight():
    rows, weights = {"a": np.append(X["a"][:500], 900)}, np.full(501, 2.5)
    model = fit(rows, y[:501], weights=weights, shapes="auto")
    assert effects(model)["a",].sides[0].special == []


def test_a_twin_takes_over_what_a_monotone_column_may_not_say():
    """To flatten the column after the fit would lose its half of the effect."""
    random = np.random.default_rng(0)
    a = random.standard_normal(4_000)
    rows = {"a": a, "twin": a + random.standard_normal(4_000) / 10}
    events = random.random(4_000) < expit(-1.5 * a)
    model = fit(rows, events, shapes={"monotone": {"a": "up"}, "pairs": 0})
    assert log_loss(events, probabilities(model, rows)) < log_loss(events, expit(-1.5 * a)) + 0.01


def test_a_pair_says_nothing_of_a_row_that_one_side_has_no_bin_for():
    rows = {"a": [1, 1], "b": [1, 1], "c": [np.nan] * 2, "noise": [1, 1], "g": ["u", "v"]}
    levels = [each.effect for each in effects(MODEL)["g",].bins]
    assert np.ptp(logit(probabilities(MODEL, rows))) == pytest.approx(np.ptp(levels))
    new = rows | {"c": [0.5, 9.5], "g": ["new"] * 2}
    curve = effects(MODEL)["c",].bins
    assert np.diff(logit(probabilities(MODEL, new)))[0] == pytest.approx(
        curve[-1].effect - curve[0].effect, abs=0.1
    )


def test_max_bins_never_wipes_out_a_column():
    rows, events = {"x": [1, 2, 3, 4, 5, 6, -999, np.nan] * 20}, [0, 0, 0, 1, 1, 1, 0, 1] * 20
    with pytest.raises(InputError, match="raise `max_bins` to 4"):
        fit(rows, events, shapes={"max_bins": 3})
    assert len(effects(fit(rows, events, shapes={"max_bins": 4}))["x",].bins) == 4


def test_the_nearest_monotone_table_is_scipys():
    lines, weights = np.random.default_rng(0).random((2, 30, 3))
    expected = [isotonic_regression(lines[:, i], weights=weights[:, i]).x for i in range(3)]
    assert_allclose(isotonic(lines, weights).T, expected)


def test_a_scorecards_bins():
    rows = X | {
        "c": np.where(np.arange(len(y)) % 9, X["c"], np.nan),
        "h": (X["a"] * 3).astype(int).astype(str),
    }
    shapes = {"max_bins": 4, "bins": {"b": [1, 2, 3, 6, 8]}, "pairs": 0}
    found = effects(model := fit(rows, y, shapes=shapes))
    assert [each.label for each in found["b",].bins] == [
        "<1",
        "1 to <2",
        "2 to <3",
        "3 to <6",
        "6 to <8",
        ">=8",
    ]
    assert found["b",].bins[4].rows == ((X["b"] >= 6) & (X["b"] < 8)).sum()
    assert [len(found[name,].bins) <= 4 for name in ("a", "c", "h")] == [True] * 3
    assert ("b",) in found and all(each.importance > 0.01 for each in found.values())
    assert model.summary.coefficients["b[6 to <8]"] == found["b",].bins[4].effect
    assert len(effects(fit(X, y, shapes={"pairs": 1}))) == 6


def test_gaps_and_special_values_have_bins_and_what_training_lacks_is_withheld():
    random = np.random.default_rng(0)
    x = random.choice([np.nan, -999, 3, *np.arange(10) + 0.5], 8_000)
    risk = np.select([np.isnan(x), x == -999, x == 3], [0.9, 0.7, 0.5], 0.1)
    rows = {"x": x, "z": random.random(8_000), "g": random.choice(["u", "v"], 8_000)}
    shapes = {"special": {"x": [3], "*": [0.25]}, "monotone": {"x": "up"}}
    model = fit(
        rows, random.random(8_000) < risk, shapes=shapes, thresholds={"up": 0.4, "down": 0.4}
    )
    assert model.summary.statistics.rows == 8_000
    new = {
        "x": [np.nan, -999, 3, 3.01, -500, 3, 3, 3],
        "z": [0.5] * 5 + [np.nan, 0.25, 0.5],
        "g": ["u"] * 7 + ["new"],
    }
    found = prediction(model, new)
    assert_allclose(found.probabilities, [0.9, 0.7, 0.5, 0.1, 0.1, 0.5, 0.5, 0.5], atol=0.05)
    assert [(each.row, each.column) for each in found.withheld] == [
        (4, "x"),
        (5, "z"),
        (6, "z"),
        (7, "g"),
    ]
    assert labels(model, new) == ["positive"] * 3 + ["negative"] + ["undecided"] * 4


@pytest.mark.parametrize(
    "shapes",
    [
        "auto",
        {"max_bins": 2},
        {"pairs": [["zero", "gaps"], ["one", "x"]], "monotone": {"zero": "up", "gaps": "down"}},
    ],
)
def test_degenerate_columns_fit_and_survive_an_export(shapes):
    x = np.random.default_rng(0).standard_normal(60)
    rows = {
        "x": x,
        "same": x,
        "zero": 0 * x,
        "gaps": x * np.nan,
        "huge": x * 1e200,
        "tiny": x * 1e-200,
        "one": ["a"] * 60,
    }
    model = opened(json.loads(fit(rows, x > 0, shapes=shapes).model_dump_json()), Limits())
    assert model.summary.convergence.converged
    assert ((probabilities(model, rows) > 0.5) == (x > 0)).mean() > 0.9
    assert len(effects_of(model).effects) >= (3 if "max_bins" in shapes else 7)


def test_intervals_cover_about_as_they_claim():
    curves = {
        "wave": lambda x: np.sin(6 * x),
        "line": lambda x: 1.5 * x,
        "step": lambda x: (x > 0.6) * 1.0,
        "none": lambda x: 0 * x,
    }
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(25):
        rows = {name: random.random(3_000) for name in curves}
        parts = {
            name: curve(rows[name]) - curve(rows[name]).mean() for name, curve in curves.items()
        }
        found = effects(fit(rows, random.random(3_000) < expit(sum(parts.values())), shapes="auto"))
        for name, part in parts.items():
            at = np.digitize(rows[name], found[name,].sides[0].edges)
            low, high = np.array([each.ci for each in found[name,].bins]).T
            true = np.bincount(at, part) / np.bincount(at)
            covered.append(((low <= true) & (true <= high))[at].mean())
            widths.append((high - low)[at].mean())
    assert 0.93 < np.mean(covered) < 0.995
    assert np.reshape(covered, (-1, 4)).mean(axis=0).min() > 0.9
    assert np.mean(widths) < 0.6


def test_a_fold_equals_fit_then_predict_and_a_certificate_is_for_the_served_model():
    result = cv(X, y, shapes="auto", folds=2, predictions=True)
    held = np.array(result.fold_ids) == 0
    model = fit({k: v[~held] for k, v in X.items()}, y[~held], shapes="auto")
    assert_allclose(
        np.array(result.probabilities)[held],
        probabilities(model, {k: v[held] for k, v in X.items()}),
    )
    wish = {"max_error": {"among_negative": 0.25}}
    certified = fit(X, y, shapes="auto", thresholds=wish, time=np.arange(len(y)))
    later = labels(certified, {k: v[4_200:] for k, v in X.items()})
    assert certified.summary.certificate.negative.rows == later.count("negative") > 300


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": "firth"}, "their own penalty"),
        ({"interactions": [["x1", "x2"]]}, "`pairs`"),
        ({"covariance": "robust"}, "linear model"),
        ({"shapes": {"monotone": {"x9": "up"}}}, "numeric or ordered features"),
        ({"shapes": {"pairs": [["x1", "x9"]]}}, "'x9'"),
        ({"shapes": {"pairs": [["x1", "x1"]]}}, "two different"),
        ({"shapes": {"pairs": 101}}, "100"),
        ({"shapes": {"bins": {"x1": [2, 1]}}}, "must rise"),
        ({"shapes": {"bins": {"x1": list(range(256))}}}, "255"),
    ],
)
def test_what_cannot_hold_is_refused(options, words):
    with pytest.raises((InputError, ValidationError), match=words):
        fit(*simulate(50, 2), **{"shapes": "auto"} | options)


def test_the_size_of_a_model_is_limited():
    rows = TrainingData(
        dataset(np.random.default_rng(0).random((500, 5)), np.arange(500) % 2).partitioned()
    )
    with pytest.raises(InputError, match="bins, past the limit of 500"):
        train(rows, FitOptions(shapes="auto"), Limits(max_columns=5))
