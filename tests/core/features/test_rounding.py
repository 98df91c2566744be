import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from logitd.core.features.bins import Ranges
from tests.core.evaluation.test_drift import drift
from tests.core.helpers import fit, prediction, probabilities

NUMBERS = st.floats(-1e7, 1e7).filter(lambda number: abs(number) > 1e-20 or not number)
random = np.random.default_rng(0)
STEPS = random.integers(0, 9, 2_000)
Y = random.random(2_000) < np.where(STEPS % 2, 0.9, 0.1)


def single(values):
    return np.asarray(values).astype(np.float32).astype(float)


@given(NUMBERS.map(lambda edge: round(edge, 3)), st.floats(-3e-7, 3e-7))
def test_a_value_and_its_single_precision_share_a_bin(edge, nearness):
    values = np.array([edge, edge * (1 + nearness)])
    bins = Ranges(column="x", edges=[edge])
    assert bins.bins_of(values)[0] == 1
    if single(edge) % 1 or not edge % 1:
        assert_array_equal(bins.bins_of(values), bins.bins_of(single(values)))


@given(st.integers(-(2**53) + 1, 2**53), st.sampled_from([0, 1e-6, 0.4]))
def test_whole_numbers_stay_exact(whole, fraction):
    values = np.array([whole - 1, whole, whole + 1], float)
    bins = Ranges(column="x", edges=[whole + fraction])
    assert_array_equal(bins.bins_of(values), values >= whole + fraction)


@pytest.mark.parametrize("trained_in", [np.asarray, single])
def test_precision_changes_no_score_label_or_drift(trained_in):
    values = np.array([-99.9, 0.3, 0.5, 0.68, 0.7, 0.72, 0.88, 0.9, 0.92])[STEPS, None]
    model = fit(trained_in(values), Y, shapes="auto")
    for rows in (values, single(values), values * (1 - 2e-16 * (values > 0))):
        found = prediction(model, rows)
        assert_array_equal(found.probabilities > 0.5, STEPS % 2)
        assert not found.withheld
        assert drift(model, rows).columns["x1"].psi < 1e-12


@pytest.mark.parametrize("values", [1e6 + STEPS / 1_000, 1.7e9 + STEPS])
def test_a_column_that_single_precision_cannot_hold_keeps_its_digits(values):
    model = fit(values[:, None], Y, shapes="auto")
    assert_array_equal(probabilities(model, values[:, None]) > 0.5, STEPS % 2)


def test_the_end_of_what_is_supported_is_so_in_either_precision():
    model = fit(np.array([[-0.1], [0.1]] * 10), Y[:20])
    assert not prediction(model, [[0.3], [-0.3], *single([[0.3], [-0.3]])]).withheld
