import hashlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.reference import NUMERIC, r, voters
from tests.service.lifecycle.loans import WISH, codes, csv, loans, records

EARLY, LATE = voters()[:500], voters()[500:]


@pytest.fixture(scope="module")
def models(api):
    return [
        api.ok("/fit", csv(EARLY), target="vote", features=features)["model_id"]
        for features in (NUMERIC, ["age", "selfLR"])
    ]


@pytest.fixture(scope="module")
def result(api, models):
    path = f"/models/{models[0]}/evaluate"
    return api.ok(path, csv(LATE), target="vote", by="school", against=models[1])


@pytest.fixture(scope="module")
def scored(api, models):
    return [api.ok("/predict", csv(LATE), model_id=model) for model in models]


def test_the_measures_are_rs(result):
    metrics, expected = result["metrics"], r("evaluation")
    for name in ("ks", "brier", "observed_over_expected", "event_rate_ci"):
        assert_allclose(metrics[name], expected[name], rtol=1e-7)
    assert_allclose(metrics["auc_ci"], r("held_out")["auc_ci"][::2], rtol=1e-7)
    intervals = [metrics[f"calibration_{name}_ci"] for name in ("intercept", "slope")]
    assert_allclose(intervals, expected["calibration_ci"], rtol=1e-5)
    curve = [[point["observed"], *point["ci"]] for point in result["calibration"]]
    assert_allclose(curve, expected["curve"], rtol=1e-4)


def test_a_clinics_measures_are_rs(result):
    metrics, expected = result["metrics"], r("evaluation")
    measures = expected["shares"] | {"calibration_in_the_large": expected["in_the_large"]}
    assert len(measures) == 7
    for name, values in measures.items():
        assert_allclose([metrics[name], *metrics[f"{name}_ci"]], values, rtol=1e-6, atol=1e-12)


def test_the_rival_is_compared_by_delongs_paired_test(result, scored):
    found, expected = result["comparison"], r("evaluation")
    assert_allclose(
        [found[name] for name in ("auc_difference", "z", "p_value")],
        [expected[name] for name in ("difference", "z", "p_value")],
        rtol=1e-7,
    )
    own, other = (pd.Series(each["labels"]) for each in scored)
    assert found["labels_changed"] == (own != other).sum() > 0
    assert (
        found["labels"]["undecided"]["negative"]
        == ((own == "undecided") & (other == "negative")).sum()
    )


def test_gains_net_benefit_and_groups_follow_their_definitions(result, scored):
    risk, y = np.array(scored[0]["probabilities"]), LATE.vote.to_numpy()
    assert result["metrics"]["average_precision"] == pytest.approx(average_precision_score(y, risk))
    losses = -np.log(np.where(y, risk, 1 - risk))
    reach = 1.959964 * losses.std(ddof=1) / len(y) ** 0.5
    assert_allclose(
        result["metrics"]["log_loss_ci"], losses.mean() + [-reach, reach] * np.ones(2), rtol=1e-6
    )
    top_half = np.argsort(-risk)[: len(y) // 2]
    assert result["gains"][4]["share_of_events"] == pytest.approx(y[top_half].sum() / y.sum())
    assert result["gains"][4]["lowest_probability"] == pytest.approx(risk[top_half].min())
    (benefit,) = (each for each in result["net_benefit"] if each["threshold"] == 0.2)
    assert benefit["model"] == pytest.approx(np.mean((risk >= 0.2) * (y - (1 - y) / 4)))
    assert benefit["all_positive"] == pytest.approx(np.mean(y - (1 - y) / 4))
    for level, group in result["groups"].items():
        own = (LATE.school == level).to_numpy()
        assert group["rows"] == group["drift"]["rows"] == own.sum()
        assert group["metrics"]["auc"] == pytest.approx(roc_auc_score(y[own], risk[own]))


def test_a_count_is_that_many_rows(api, models):
    path, fields = f"/models/{models[0]}/evaluate", {"target": "vote", "against": models[1]}
    counted = api.ok(path, csv(LATE), weights="count", weight_kind="frequency", **fields)
    repeated = api.ok(path, csv(LATE.loc[LATE.index.repeat(LATE["count"])]), **fields)
    for name in ("ks", "average_precision", "brier_ci", "calibration_slope_ci"):
        assert_allclose(counted["metrics"][name], repeated["metrics"][name], rtol=1e-6)
    assert counted["comparison"]["z"] == pytest.approx(repeated["comparison"]["z"])
    assert counted["drift"] == repeated["drift"]


@pytest.mark.parametrize(
    "fields", [{"groups": "town"}, {"weights": "count", "weight_kind": "sampling"}]
)
def test_dependent_rows_get_no_intervals_or_test(api, models, fields):
    path = f"/models/{models[0]}/evaluate"
    found = api.ok(path, csv(LATE), target="vote", against=models[1], **fields)
    assert {value for name, value in found["metrics"].items() if name.endswith("_ci")} == {None}
    assert found["comparison"]["z"] is found["calibration"][0]["ci"] is None


def test_dates_are_grouped_by_month_and_too_many_groups_are_refused(api, models):
    days = pd.date_range("2026-01-01", periods=len(LATE), freq="4h")
    table = LATE.assign(day=days.strftime("%d.%m.%Y"), id=range(len(LATE)))
    table.loc[table.index[0], "day"] = None
    path = f"/models/{models[0]}/evaluate"
    groups = api.ok(path, csv(table), by="Day")["groups"]
    assert {name: each["rows"] for name, each in groups.items()} == {
        "2026-01": 185,
        "2026-02": 168,
        "2026-03": 90,
        "(missing)": 1,
    }
    assert "months or bands" in api.refused(path, csv(table), by="id")


def test_a_rival_with_the_other_event_is_refused(api, models):
    other = api.ok("/fit", csv(EARLY), target="vote", features=["age"], positive=0)["model_id"]
    assert "event" in api.refused(f"/models/{models[0]}/evaluate", csv(LATE), against=other)
    api.refused(f"/models/{models[0]}/evaluate", csv(LATE), 404, against="nothing")


@pytest.mark.parametrize("shapes", [{}, {"shapes": "auto"}])
def test_a_certificate_holds_is_unclear_or_is_broken(api, shapes):
    training = csv(loans(4_000))
    model = api.ok("/fit", training, target="bad", thresholds=WISH, **shapes)
    assert model["data"] == {"name": "table", "sha256": hashlib.sha256(training).hexdigest()}
    path = f"/models/{model['model_id']}/evaluate"

    def verdict(table, **fields):
        found = api.ok(path, csv(table), target="bad", **fields)
        verdicts = [
            found["certificate_check"][side]["verdict"] for side in ("negative", "positive")
        ]
        assert ("certificate_broken" in codes(found)) == ("broken" in verdicts)
        return verdicts[0]

    assert verdict(loans(20_000, 1, intercept=-1.8)) == "holds"
    assert verdict(loans(15, 1)) == "unclear"
    assert verdict(worse := loans(2_000, 1, intercept=-0.2)) == "broken"
    assert verdict(worse.assign(w=1.5), weights="w") == "broken"
    assert verdict(loans(4_000)[::-1].astype({"income": "float32"})) == "unclear"
    assert (
        api.ok(path, csv(worse), target="bad", thresholds={"up": 1, "down": 0})["certificate_check"]
        is None
    )
    assert "seen_rows" in codes(api.ok(path, training, target="bad"))


def test_the_report_is_a_page_and_a_jobs_too(api):
    table = loans(600).rename(columns={"home": "<script>x</script>"})
    model = api.ok("/fit", csv(table), target="bad", thresholds=WISH, missing="impute")["model_id"]
    new = records(table.assign(arrears=np.nan))
    request = {"data": new, "target": "bad", "by": "<script>x</script>", "against": model}
    path = f"/models/{model}/evaluate"
    page = api.post(path, json=request, headers={"accept": "text/html"}).text
    job = api.job(request, path)
    assert api.wait_for(job, "done")["result"]["drift"]["moved"] == ["arrears"]
    assert api.get(f"{job}/report").text.count("<svg") == page.count("<svg") >= 9
    assert "<script" not in page
    assert api.get(f"{job}/plots/net_benefit.svg").status_code == 200


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(bad=0),
        lambda table: table.assign(bad=None),
        lambda table: table.assign(home="boat"),
        lambda table: table.assign(income=1e9),
        lambda table: table.assign(bad=(table.income > 40) * 1, arrears=0, home="own"),
        lambda table: table[:1],
    ],
)
def test_rows_that_leave_a_measure_undefined_get_a_result_and_a_report(api, change):
    model = api.ok("/fit", csv(loans(1_000)), target="bad", thresholds=WISH)["model_id"]
    request = {
        "data": records(change(loans(60, 1))),
        "target": "bad",
        "by": "home",
        "against": model,
    }
    path = f"/models/{model}/evaluate"
    assert api.ok(path, **request)["rows"] == len(request["data"])
    assert api.post(path, json=request, headers={"accept": "text/html"}).status_code == 200
