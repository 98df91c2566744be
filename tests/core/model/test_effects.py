import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import logit

from logitd.core.model.effects import effects_of
from tests.core.helpers import fit, probabilities, simulate
from tests.reference import voters

TABLE = voters()
COLUMNS = {name: TABLE[name].to_numpy() for name in ("selfLR", "TVnews", "party")}


def test_a_linear_models_effects_and_intervals_are_contrasts_against_the_average_row():
    found = effects_of(fit(COLUMNS, TABLE.vote)).effects
    expected = smf.logit("vote ~ selfLR + TVnews + party", TABLE).fit(disp=False)
    design = pd.DataFrame(expected.model.exog, columns=expected.model.exog_names)
    assert [each.inputs for each in found] == [["party"], ["selfLR"], ["TVnews"]]
    for effect in found:
        (name,) = effect.inputs
        own = design.filter(like=name)
        contrasts = (
            (own - own.mean())
            .groupby(TABLE[name])
            .mean()
            .reindex(columns=design.columns, fill_value=0)
        )
        test, groups = expected.t_test(contrasts.to_numpy()), TABLE.groupby(name).vote
        assert_allclose([each.effect for each in effect.bins], test.effect, rtol=1e-5)
        assert_allclose([each.ci for each in effect.bins], test.conf_int(), rtol=1e-4)
        assert [each.rows for each in effect.bins] == groups.size().tolist()
        assert_allclose([each.event_rate for each in effect.bins], groups.mean())


def test_splines_gaps_and_interactions_add_up_to_the_logit():
    columns = COLUMNS | {"TVnews": np.where(TABLE.index % 9, TABLE.TVnews, np.nan)}
    model = fit(
        columns,
        TABLE.vote,
        missing="impute",
        splines={"selfLR": 2},
        interactions=[["TVnews", "party"]],
    )
    found = effects_of(model)
    looked_up = {
        each.label: each.effect
        for effect in found.effects
        for each in effect.bins
        if effect.inputs != ["selfLR"]
    }
    position = next(each for each in found.effects if each.inputs == ["selfLR"]).bins[2].effect
    for news, label in ((3, "3 to <4"), (np.nan, "(missing)")):
        total = (
            found.baseline
            + position
            + sum(looked_up[k] for k in (label, "right", f"{label} & right"))
        )
        row = {"selfLR": [3], "TVnews": [news], "party": ["right"]}
        assert total == pytest.approx(logit(probabilities(model, row))[0])


def test_on_large_data_numbers_are_counted_in_a_sample_and_levels_exactly():
    X, y = simulate(200_000, 10, intercept=-4)
    columns = {f"x{i}": X[:, i] for i in range(10)} | {"g": np.where(X[:, 0] > 3, "rare", "usual")}
    found = {each.inputs[0]: each for each in effects_of(fit(columns, y)).effects}
    assert (found["g"].rows_are_estimates, found["g"].bins[0].rows) == (False, (X[:, 0] > 3).sum())
    rows = [each.rows for each in found["x1"].bins]
    assert (found["x1"].rows_are_estimates, sum(rows)) == (True, len(y))
    assert_allclose(rows, np.bincount(np.digitize(X[:, 1], found["x1"].sides[0].edges)), rtol=0.04)


def test_a_sample_for_counting_keeps_every_row_of_a_rare_class():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((60_000, 20)), random.random(60_000) < 0.01
    counts = fit(X, y).report.bins[0]
    bins = np.searchsorted(counts.ranges.edges, X[y, 0], side="right")
    assert counts.is_estimate
    assert counts.events == np.bincount(bins).tolist()
