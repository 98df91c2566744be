import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.helpers import codes, cv, fit, labels, message, prediction, simulate

X, y = simulate(600, 2, strength=3)
PLAIN = {"thresholds": {"up": 0.5, "down": 0.5}}


def withheld(model, X, **options):
    return [(each.row, each.column) for each in prediction(model, X, **options).withheld]


def test_a_number_is_withheld_once_further_outside_the_range_than_that_is_wide():
    model = fit(np.resize([-10, 0, 10, 20, 20], (600, 1)), y, **PLAIN)
    rows = [[-40.001], [-40], [50], [50.001]]
    assert withheld(model, rows) == [(0, "x1"), (3, "x1")]
    assert [each == "undecided" for each in labels(model, rows)] == [True, False, False, True]
    assert np.isfinite(prediction(model, rows).probabilities).all()
    assert "undecided" not in labels(model, rows, outside="decide")
    assert "-10 to 20" in prediction(model, rows).withheld[0].reason


@pytest.mark.parametrize(
    ("rows", "weight", "found"), [(499, 1, []), (500, 1, [(0, "x1")]), (250, 2, [(0, "x1")])]
)
def test_a_negative_number_is_withheld_where_500_rows_had_none(rows, weight, found):
    weights = {"weights": np.full(rows, weight), "weight_kind": "frequency"}
    model = fit(np.abs(X[:rows]).round(1), y[:rows], **weights)
    assert withheld(model, [[-0.01, 1], [0, 0]]) == found


@pytest.mark.parametrize("options", [{}, {"shapes": "auto"}])
def test_where_all_values_were_above_zero_the_range_counts_on_the_log_scale_too(options):
    glucose = np.linspace(50, 200, 600)[:, None]
    model = fit(glucose, y, **options)
    assert withheld(model, [[0], [5.5], [12.4], [12.5], [350]]) == [(at, "x1") for at in range(3)]


@pytest.mark.parametrize("options", [{"missing": "impute"}, {"shapes": "auto"}])
def test_no_third_value_is_decided_where_100_rows_had_two(options):
    def found(rows, values, more=()):
        column = np.append(np.resize(values, rows), [np.nan, *more])[:, None]
        model = fit(column, np.resize(y, len(column)), **options)
        new = [[0.1], [0.7], [np.float32(0.1)], [np.float32(0.7)], [np.nan], [0.4], [0.8], [0.05]]
        return [row for row, _ in withheld(model, new)]

    assert found(100, [0.1, 0.7]) == found(70_000, [0.1, 0.7]) == [5, 6, 7]
    assert found(99, [0.1, 0.7]) == found(70_000, [0.1, 0.7], more=[0.2]) == []


def test_the_range_is_that_of_the_rows_that_were_used():
    rows = np.vstack([X, [1e6, np.nan], [0, 1e6]])
    model = fit(rows, np.r_[y, 1, 1], weights=np.r_[np.ones(601), 0])
    assert withheld(model, [[1e5, 0], [0, 1e5]]) == [(0, "x1"), (1, "x2")]


@pytest.mark.parametrize("reference", ["a", "b", "c"])
def test_a_combination_of_levels_that_training_lacks_is_withheld(reference):
    g, h = np.resize(list("abcab"), 600), np.resize(list("uuuvv"), 600)
    model = fit({"g": g, "h": h}, y, interactions=[["g", "h"]], reference={"g": reference}, **PLAIN)
    assert withheld(model, {"g": list("abcabc"), "h": list("uuuvvv")}) == [(5, "g:h")]


def test_a_gap_is_filled_only_where_training_had_gaps():
    model = fit(np.where(np.arange(600)[:, None] % 9 == [0, 9], np.nan, X), y, missing="impute")
    found = prediction(model, [[np.nan, 0], [0, np.nan]])
    assert np.isnan(found.probabilities).tolist() == [False, True]
    assert [(each.column, each.reason) for each in found.unscored] == [("x2", "missing value")]


@given(st.integers(0, 10**6))
def test_a_column_that_gives_the_outcome_away_is_named(seed):
    random = np.random.default_rng(seed)
    copy = np.where(random.random(600) < 0.01, 1 - y, y)
    columns = {
        "x": X[:, 0],
        "closed": copy * random.random(600),
        "stage": np.where(copy, "late", random.choice(["new", "open"], 600)),
        "street": random.integers(0, 400, 600).astype(str),
    }
    found = message(fit(columns, y, penalty={"strength": 1}), "possible_leak")
    assert [name for name in columns if f"'{name}'" in found] == ["closed", "stage"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (np.r_[[-9999] * 5, X[5:, 0]], "-9999 in"),
        (np.r_[[-9999, -8888] * 5, X[10:, 0]], "-9999, -8888 in"),
        (np.r_[[99999] * 5, np.arange(595) % 7], "99999 in"),
        (np.r_[[-99] * 5, np.arange(595) * 100], "-99 in"),
        (np.r_[-9999, X[1:, 0]], ""),
        (np.r_[np.zeros(300), np.exp(3 * X[300:, 0])], ""),
        (np.resize([0, 1, 50], 600), ""),
    ],
)
def test_a_repeated_value_far_from_the_rest_is_named(values, named):
    for result in (fit(values[:, None], y), cv(values[:, None], y)):
        assert ("special_value" in codes(result)) == bool(named)
        assert named in message(result, "special_value")


def test_dropped_rows_come_with_the_event_rate_that_they_change():
    gaps = (y == 1) & (np.arange(600) < 200)
    found = message(fit(np.where(gaps[:, None], np.nan, X), y), "rows_dropped")
    assert f"{100 * y.mean():.3g}% with them, and {100 * y[~gaps].mean():.3g}% without" in found
    assert "impute" in found


def test_a_value_that_only_events_have_is_named():
    marked = (y == 1) & (np.arange(600) % 5 == 0)
    columns = {
        "x": X[:, 0],
        "written_off": marked,
        "recovered": marked * np.abs(X[:, 1]),
        "status": np.where(marked, "closed", np.resize(["new", "open"], 600)),
        "nearly": marked | (np.arange(600) == y.argmin()),
        "rare": (y == 1) & (np.arange(600) < 12),
    }
    found = message(fit(columns, y, shapes="auto"), "possible_leak")
    assert [name for name in columns if f"'{name}'" in found] == list(columns)[1:4]


def test_a_flag_is_checked_on_the_rows_that_the_sample_passed_over():
    X, y = simulate(20_000, 1, intercept=-3)
    flag = (y == 1) & (np.arange(20_000) % 2 == 0)
    assert "possible_leak" in codes(fit(np.c_[X, flag], y))
    flag[np.flatnonzero(y == 0)[1]] = True
    assert "possible_leak" not in codes(fit(np.c_[X, flag], y))


@pytest.mark.parametrize("rows", [60, 30_000])
def test_one_wild_value_is_named(rows):
    X, y = simulate(rows, 2)
    X = np.c_[X, np.exp(X[:, 0] / 2 + X[:, 1] / 2)]
    assert "wild_value" not in codes(fit(X, y))
    X[7, :2] = 9999, -400
    assert "9999 in 'x1'; -400 in 'x2'." in message(fit(X, y), "wild_value")
    assert "wild_value" not in codes(fit(X, y, shapes="auto"))
