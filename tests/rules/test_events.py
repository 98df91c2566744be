"""Missed events, classes of several labels, and results by group."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.stats.proportion import confint_proportions_2indep

import logitd
from tests.service.lifecycle.loans import codes, csv

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")


def cases(rows, seed, intercept=-6.0):
    """Among the young, events look like any other row."""
    random = np.random.default_rng(seed)
    age = random.choice(["old", "young"], rows, p=[0.9, 0.1])
    x = random.normal(size=rows)
    logit = np.where(age == "old", 2.5 * x + intercept, intercept + 2)
    fraud = np.where(random.random(rows) < expit(logit), "yes", "no")
    return pd.DataFrame(
        {"x": x.round(3), "age": age, "sex": random.choice(["f", "m"], rows), "fraud": fraud}
    )


OLD, NEW = cases(30_000, 0), cases(30_000, 1)
FIELDS = {"target": "fraud", "features": ["x"]}


def test_a_loose_target_is_named_with_the_events_that_it_misses(api):
    fitted = api.ok("/fit", csv(OLD), thresholds={"max_error": {"among_negative": 0.05}}, **FIELDS)
    missed = fitted["certificate"]["missed"]
    assert (missed["certified"], missed["error_rate"] > 0.5) == (False, True)
    (warning,) = (each for each in fitted["warnings"] if each["code"] == "target_is_loose")
    assert (
        f"{missed['rows']:,} positive calibration rows, {missed['errors']:,}" in warning["message"]
    )
    page = api.get(f"/models/{fitted['model_id']}/report").text
    assert "of the rows with fraud = yes are labelled negative" in page
    tight = api.ok("/fit", csv(OLD), thresholds={"max_error": {"among_negative": 0.01}}, **FIELDS)
    assert "target_is_loose" not in codes(tight)


@pytest.fixture(scope="module")
def fitted(api):
    wish = {"max_error": {"missed": 0.1, "false_alarms": 0.05}}
    return api.ok("/fit", csv(OLD), thresholds=wish, **FIELDS)


def test_alarms_may_be_raised_on_rows_that_are_likely_negative(fitted):
    assert fitted["thresholds"]["up"] < 0.3
    assert 0.04 < fitted["certificate"]["false_alarms"]["error_rate"] < 0.05


def test_missed_events_are_rechecked_and_renewed(api, fitted):
    path, later = f"/models/{fitted['model_id']}", NEW.assign(x=NEW.x - 0.7)
    checked = api.ok(f"{path}/evaluate", csv(later), target="fraud")
    verdicts = [
        checked["certificate_check"][name]["verdict"] for name in ("missed", "false_alarms")
    ]
    assert verdicts == ["broken", "holds"]
    renewed = api.ok(
        f"{path}/revise", csv(later), target="fraud", thresholds={"max_error": {"missed": 0.1}}
    )
    assert renewed["certificate"]["missed"]["certified"]
    assert 0.04 < renewed["metrics"]["missed"] < 0.1


def test_a_label_is_given_only_if_both_of_its_targets_are_certified():
    wish = {"max_error": {"missed": 0.001, "among_negative": 0.2}}
    model = logitd.Classifier(thresholds=wish, features=["x"]).fit(OLD, "fraud").summary()
    assert (model.thresholds["down"], model.certificate["negative"]["certified"]) == (None, False)
    assert "`missed` within 0.001" in model.certificate["missed"]["reason"]


def test_the_certificate_is_checked_in_each_group(api, fitted):
    path = f"/models/{fitted['model_id']}/evaluate"
    found = api.ok(path, csv(NEW), target="fraud", by=["age", "sex"])
    assert {k: v["certificate_check"]["missed"]["verdict"] for k, v in found["groups"].items()} == {
        "old, f": "holds",
        "old, m": "holds",
        "young, f": "broken",
        "young, m": "broken",
    }
    assert "broken_in_group" in codes(found)
    assert found["groups"]["young, f"]["rows"] == len(NEW.query("age == 'young' and sex == 'f'"))
    form = {"target": "fraud", "by": '["age", "sex"]'}
    page = api.post(path, files={"file": csv(NEW)}, data=form, headers={"accept": "text/html"}).text
    assert "<h3>At most 10% of the rows with fraud = yes are labelled negative</h3>" in page


def test_label_ratios_have_statsmodels_interval_unless_subjects_repeat(api, fitted):
    path, rows = f"/models/{fitted['model_id']}/evaluate", NEW[:2_000].copy()
    rows.loc[rows.sex == "f", "x"] += 0.5
    women, men = api.ok(path, csv(rows), by="sex")["groups"].values()
    counts = [n for each in (women, men) for n in (each["labels"]["negative"], each["rows"])]
    assert women["label_ratios"]["negative"] == pytest.approx(
        counts[0] / counts[1] / (counts[2] / counts[3])
    )
    expected = confint_proportions_2indep(*counts, compare="ratio", method="log-adjusted")
    assert_allclose(women["label_ratios_ci"]["negative"], expected)
    assert (men["label_ratios"]["negative"], men["label_ratios_ci"]["negative"]) == (1, [1, 1])
    repeated = api.ok(path, csv(rows.assign(patient=rows.index // 4)), by="sex")["groups"]["f"]
    assert (repeated["label_ratios"], repeated["label_ratios_ci"]) == (women["label_ratios"], None)


def test_groups_that_are_treated_alike_are_seldom_said_to_differ(api, fitted):
    """One of many groups has the highest share by luck."""
    rows = NEW.assign(town=NEW.index % 60)
    groups = api.ok(f"/models/{fitted['model_id']}/evaluate", csv(rows), by="town")["groups"]
    assert sum(each["label_ratios_ci"]["negative"][1] < 1 for each in groups.values()) <= 2


@pytest.mark.parametrize(
    "periods",
    [
        ["January", "February", "April", "December"],
        ["Nov-2023", "Dec-2023", "Jan-2024"],
        ["9/2023", "10/2023", "1/2024"],
        ["2024-9", "2024-10"],
        ["28/02/2024", "01/03/2024"],
        ["Q4 2023", "Q1 2024"],
        ["Mon", "Tue", "Fri"],
        ["2", "10", "12"],
    ],
)
def test_periods_come_in_calendar_order(api, fitted, periods):
    rows = NEW[:60].assign(month=np.resize(periods[::-1], 60))
    assert (
        list(api.ok(f"/models/{fitted['model_id']}/evaluate", csv(rows), by="month")["groups"])
        == periods
    )


GRADED = pd.DataFrame(
    {"x": NEW.x[:900], "stage": np.digitize(NEW.x[:900] + OLD.x[:900], [-1, 0, 1, 2])}
)


def test_several_labels_make_one_class(api):
    fitted = api.ok("/fit", csv(GRADED), target="stage", positive=[3, 4, 5], negative=[0, 1])
    kept = GRADED[GRADED.stage != 2]
    expected = sm.Logit(kept.stage > 2, sm.add_constant(kept.x)).fit(disp=0).params
    assert_allclose(list(fitted["coefficients"].values()), expected, rtol=1e-6)
    path = f"/models/{fitted['model_id']}"
    assert (
        api.ok(f"{path}/evaluate", csv(kept), target="stage")["metrics"]["auc"]
        == fitted["metrics"]["auc"]
    )
    assert "stage = 3, 4 or 5" in api.get(f"{path}/report").text


def test_the_other_labels_are_negative_unless_a_listed_one_may_be_misspelt(api):
    fitted = api.ok("/fit", csv(GRADED), target="stage", positive=[3, 4])
    assert (fitted["classes"]["negative"], "classes_merged" in codes(fitted)) == ([0, 1, 2], True)
    assert "no row has 44" in api.refused("/fit", csv(GRADED), target="stage", positive=[3, 44])
    assert "same label" in api.refused(
        "/fit", csv(GRADED), target="stage", positive=[3, 4], negative=[0, 3]
    )
    own = logitd.Classifier(positive=[3, 4]).fit(GRADED[["x"]], GRADED.stage)
    assert own.score(GRADED[["x"]], GRADED.stage) == pytest.approx(
        fitted["metrics"]["binary_accuracy"]
    )


def test_labels_that_the_fit_left_out_are_left_out_of_an_evaluation_too(api):
    fitted = api.ok("/fit", csv(GRADED), target="stage", positive=[3, 4], negative=0)
    path = f"/models/{fitted['model_id']}/evaluate"
    assert api.ok(path, csv(GRADED), target="stage")["metrics"]["auc"] == fitted["metrics"]["auc"]
    assert "label 9" in api.refused(path, csv(GRADED.assign(stage=9)), target="stage")


def test_one_odd_row_is_no_yardstick(api, fitted):
    rows = NEW[:4_000].copy()
    rows.loc[rows.x.idxmin(), "sex"] = "x"
    groups = api.ok(f"/models/{fitted['model_id']}/evaluate", csv(rows), by="sex")["groups"]
    assert min(groups[each]["label_ratios"]["negative"] for each in "fm") > 0.9
    for group in groups.values():
        for label, (low, high) in group["label_ratios_ci"].items():
            assert low <= group["label_ratios"][label] <= high


def test_no_share_missed_is_given_where_only_cleared_rows_have_outcomes(api, fitted):
    rows = NEW.assign(fraud=NEW.fraud.mask(NEW.x > 0.5))
    found = api.ok(f"/models/{fitted['model_id']}/evaluate", csv(rows), target="fraud")
    side = found["certificate_check"]["missed"]
    assert (side["verdict"], side["error_rate"], found["metrics"]["missed"]) == (
        "unclear",
        None,
        None,
    )
