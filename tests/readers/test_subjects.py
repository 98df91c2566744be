import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import logitd
from logitd.readers.id_names import names_a_subject
from tests.service.lifecycle.loans import codes, csv, records


def visits(seed=0, people=200):
    random = np.random.default_rng(seed)
    who = np.arange(people).repeat(3)
    x = random.standard_normal(people)[who] + random.normal(0, 0.2, len(who))
    y = x + random.standard_normal(people)[who] > 0
    month = np.tile([1, 2, 3], people)
    return pd.DataFrame({"patient_id": 7 * who + 1_000 * seed, "x": x, "y": y * 1, "month": month})


TABLE = visits()
FIELDS = {"target": "y", "exclude": ["month"]}
GLM = sm.GLM(TABLE.y, sm.add_constant(TABLE.x), sm.families.Binomial())
PLAIN_ERROR = GLM.fit().bse["x"]
UNCORRECTED = {"groups": TABLE.patient_id, "use_correction": False}
CLUSTERED_ERROR = GLM.fit(cov_type="cluster", cov_kwds=UNCORRECTED).bse["x"] * (200 / 199) ** 0.5


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "ID",
        "patient",
        "pid",
        "ptid",
        "MRN",
        "customer_id",
        "CustomerID",
        "USUBJID",
        "subjid",
        "patient_nbr",
        "user",
        "account_no",
        "cc_num",
        "loan_id",
    ],
)
def test_names_of_subjects(name):
    assert names_a_subject(name)


@pytest.mark.parametrize(
    "name",
    [
        "merchant_id",
        "admission_type_id",
        "order_id",
        "paid",
        "loan",
        "household",
        "patients",
        "user_count",
        "customer_age",
        "account_balance",
        "num_accounts",
    ],
)
def test_names_of_other_things(name):
    assert not names_a_subject(name)


@pytest.mark.parametrize(
    ("fields", "error", "is_found"),
    [
        ({}, CLUSTERED_ERROR, True),
        ({"exclude": ["month", "patient_id"]}, CLUSTERED_ERROR, True),
        ({"exclude": [], "features": ["x"]}, CLUSTERED_ERROR, True),
        ({"groups": "patient_id"}, CLUSTERED_ERROR, False),
        ({"groups": False}, PLAIN_ERROR, False),
        ({"covariance": "model"}, PLAIN_ERROR, True),
    ],
)
def test_a_subjects_id_that_repeats_becomes_the_groups(api, fields, error, is_found):
    for rows in ({"file": csv(TABLE)}, {"data": records(TABLE)}):
        model = api.ok("/fit", **rows, **FIELDS | fields)
        assert (model["features"], "groups_found" in codes(model)) == (["x"], is_found)
        assert model["groups"] == (None if fields.get("groups") is False else "patient_id")
        assert_allclose(model["inference"]["x"]["std_error"], error, rtol=1e-5)
    local = logitd.Classifier(**{"exclude": ["month"]} | fields)
    with pytest.warns(logitd.DataWarning):
        assert_allclose(
            local.fit(TABLE, "y").summary().inference["x"]["std_error"], error, rtol=1e-5
        )


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        ({"patient_id": np.arange(600)}, None),
        ({"patient_id": np.arange(600) % 19}, None),
        ({"patient_id": [f"P{at}" if at % 9 else "NA" for at in range(600)]}, None),
        ({"patient_id": [f"P{at // 3}" if at % 9 else None for at in range(600)]}, "patient_id"),
        ({"household_id": np.arange(600) // 12}, "patient_id"),
        ({"account_id": np.arange(600) // 2}, "account_id"),
        (
            {
                "patient_id": np.arange(600),
                "subject": [f"art {'i' * (at % 25)}" for at in range(600)],
            },
            None,
        ),
    ],
)
def test_which_column_is_taken(api, columns, found):
    assert api.ok("/fit", csv(TABLE.assign(**columns)), **FIELDS)["groups"] == found


def folds_of_each(api, **fields):
    result = api.ok("/cv", csv(TABLE), predictions=True, **{"target": "y"} | fields)
    assert result["metrics"]["auc_ci"] is None
    return TABLE.assign(fold=result["fold_ids"]).groupby("patient_id").fold.nunique().max()


def test_subjects_stay_whole_unless_time_or_the_caller_splits_them(api):
    cluster = {"covariance": {"cluster": "patient_id"}}
    assert folds_of_each(api) == folds_of_each(api, **cluster) == 1
    assert folds_of_each(api, time="month", folds=2) == 2
    assert folds_of_each(api, time="month", folds=2, **cluster) == 2
    assert folds_of_each(api, fold_ids="month") == folds_of_each(api, groups=False, **cluster) == 3


def test_beside_time_subjects_still_count_in_the_certificate(api):
    wish = {"max_error": {"among_positive": 0.3}, "calibration_share": 0.6}
    found = api.ok("/fit", csv(TABLE), target="y", time="month", thresholds=wish)["certificate"]
    assert (found["method"], found["calibration_groups"]) == ("effective_rows", 200)


@pytest.mark.parametrize("fields", [{"groups": "who"}, {"covariance": {"cluster": "who"}}])
def test_a_model_remembers_its_subjects(api, fields):
    old, new = (each.rename(columns={"patient_id": "who"}) for each in (TABLE, visits(1)))
    wish = {"thresholds": {"max_error": {"among_positive": 0.4}}}
    model = api.ok("/fit", csv(old), **FIELDS, **fields, **wish)["model_id"]

    def evaluated(table, **fields):
        return api.ok(f"/models/{model}/evaluate", csv(table), target="y", **fields)

    result = evaluated(new, by="month")
    assert result["metrics"]["auc_ci"] is None
    wrong = evaluated(new.assign(y=1 - new.y))
    assert wrong["certificate_check"]["positive"]["verdict"] == "broken"
    # Within one month, nobody comes twice.
    assert result["groups"]["1"]["metrics"]["auc_ci"]
    assert api.ok("/predict", csv(new), model_id=model, target="y")["metrics"]["auc_ci"] is None
    result = evaluated(nameless := new.drop(columns="who").assign(y=1 - new.y))
    assert (result["metrics"]["auc_ci"], "groups_missing" in codes(result)) == (None, True)
    assert result["certificate_check"]["positive"]["verdict"] == "unclear"
    assert evaluated(nameless, groups=False)["metrics"]["auc_ci"]
    path = f"/models/{model}/revise"
    assert api.ok(path, csv(new), target="y", **wish)["certificate"]["method"] == "effective_rows"
    assert "`groups`" in api.refused(path, csv(nameless), target="y", **wish)


def test_new_rows_may_repeat_subjects_where_the_fits_did_not(api):
    model = api.ok("/fit", csv(TABLE[::3]), **FIELDS)["model_id"]
    result = api.ok(f"/models/{model}/evaluate", csv(visits(1)), target="y")
    assert (result["metrics"]["auc_ci"], "groups_found" in codes(result)) == (None, True)


def test_errors_that_cannot_follow_the_subjects_say_so(api):
    assert "groups_ignored" in codes(api.ok("/fit", csv(TABLE), **FIELDS, penalty="firth"))


@pytest.mark.parametrize("spell", [int, "m{}".format])
def test_another_code_that_repeats_is_a_category(api, spell):
    table = TABLE.assign(
        type_id=[spell(at % 50) for at in range(600)],
        merchant_id=[spell(at % 51) for at in range(600)],
    )
    linear, shaped = (
        api.ok("/fit", csv(table), **FIELDS, **each) for each in ({}, {"shapes": "auto"})
    )
    assert f"type_id[{spell(2)}]" in linear["coefficients"]
    assert "`shapes`" in linear["left_out"][0]["reason"]
    assert f"merchant_id[{spell(2)}]" in shaped["coefficients"]
    found = api.ok("/predict", csv(table), model_id=shaped["model_id"])
    assert found["withheld"] == found["unscored"] == []


@pytest.mark.parametrize(("name", "copies"), [("id", 1), ("id", 600), ("loan_id", 1)])
def test_a_row_number_with_copies_does_not_displace_the_subjects(api, name, copies):
    table = TABLE.assign(**{name: range(len(TABLE))})
    assert (
        api.ok("/fit", csv(pd.concat([table, table[:copies]])), **FIELDS)["groups"] == "patient_id"
    )


def test_one_line_of_trials_is_a_subject_that_repeats(api):
    table = TABLE.groupby("patient_id", as_index=False).agg(x=("x", "mean"), y=("y", "sum"))
    wide = api.ok("/fit", csv(table.assign(n=3)), target="y", trials="n")
    long = api.ok("/fit", csv(TABLE.assign(x=table.x.repeat(3).to_numpy())), **FIELDS)
    assert_allclose(*(each["inference"]["x"]["std_error"] for each in (wide, long)), rtol=1e-6)
    numbered = table.assign(n=3).rename(columns={"patient_id": "id"})
    assert api.ok("/fit", csv(numbered), target="y", trials="n")["groups"] is None
