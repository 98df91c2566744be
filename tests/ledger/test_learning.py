"""Verdicts from a real ledger, and evaluating, renewing and refitting on it."""

import numpy as np
import pytest
from scipy.special import expit

from logitd.core.model.revise import revise
from logitd.core.options import ReviseOptions
from tests.core.helpers import dataset, fit
from tests.ledger.cases import WISH, Named, cases
from tests.service.lifecycle.loans import codes

SURE = [{"case": "sure", "x": -2.0}]
RECORDED = {"recorded": {"days": 7}}


def true_rate(down, model, shift=0.0):
    x = np.random.default_rng(0).normal(size=400_000)
    intercept, slope = model["coefficients"].values()
    return expit(3 * x[expit(intercept + slope * x) < down] + shift).mean()


def test_a_broken_side_stays_withheld_until_it_is_resumed_or_renewed(api):
    own = Named(api, negative={"audit": 1})
    own.serve(cases(6_000, 1))
    assert (own.side()["verdict"], own.predict(SURE)["labels"]) == ("holds", ["negative"])
    own.serve(cases(6_000, 2, shift=2))
    assert own.get("ledger")["withholding"] == ["negative"]
    found = own.predict(SURE)
    assert (found["labels"], "broken" in found["withheld"][0]["reason"]) == (["undecided"], True)
    api.ok(f"/models/{own.name}/revise", description="The same certificate")
    assert own.predict(SURE, thresholds={"up": 0.9, "down": 0.4})["labels"] == ["undecided"]
    own.put(when_broken="alert")
    assert (own.side()["verdict"], own.predict(SURE, record=False)["labels"]) == (
        "broken",
        ["negative"],
    )
    own.put(when_broken="withhold")
    renewed = api.ok(
        f"/models/{own.name}/revise", thresholds=WISH, recalibrate="intercept", **RECORDED
    )
    assert "since_change" in codes(renewed)
    assert true_rate(renewed["thresholds"]["down"], renewed, shift=2) < 0.1
    assert (own.side()["rows"], own.predict([{"case": "b", "x": -3}])["labels"]) == (
        0,
        ["negative"],
    )
    api.put(own.path, json={"version": 1})
    assert own.predict(SURE, record=False)["labels"] == ["undecided"]
    assert own.put(resume=True)["certificate_check"]["negative"]["rows"] == 0
    assert own.predict(SURE, record=False)["labels"] == ["negative"]


def test_after_a_break_a_challenger_is_compared_on_later_cases_alone(api):
    own = Named(api, negative={"audit": 1})
    own.serve(cases(2_000, 1))
    own.serve(cases(2_000, 2, shift=2))
    assert own.side()["verdict"] == "broken"
    recorded = {"name": own.name, "days": 7}
    rival = api.ok("/fit", recorded=recorded, thresholds=WISH)["model_id"]
    own.serve(cases(500, 3, shift=2))
    found = api.ok(f"/models/{own.name}/evaluate", against=rival, **RECORDED)
    assert found["rows"] == 500
    assert {"since_change", "decisions_left_out"} <= set(codes(found))


def test_a_case_that_is_decided_again_and_again_is_no_more_evidence(api):
    own, rows = Named(api, negative={"audit": 1}), cases(1).assign(bad="yes")
    for turn in range(30):
        own.serve(rows.assign(x=-2 + turn / 100))
    assert (own.side()["errors"], own.side()["verdict"]) == (30, "unclear")


def test_a_row_in_single_precision_is_the_same_decision(api):
    own = Named(api)
    for x in (float(np.float32(0.1)), 0.1):
        own.predict([{"case": "a", "x": x}])
    assert own.totals()[0] == 1


def test_a_refused_reply_leaves_no_decision(api):
    own = Named(api)
    body = {"model_id": own.name, "data": [SURE[0] | {"audited": 1}], "keep": ["audited"]}
    assert api.post("/predict", json=body, headers={"Accept": "text/csv"}).status_code == 422
    assert own.totals()[0] == 0


def test_missed_events_are_weighed_up_from_the_audit(api):
    wish = {"max_error": {"missed": 0.1, "false_alarms": 0.1}}
    own = Named(api, fit={"thresholds": wish}, negative={"audit": 0.2}, positive={"audit": 0.5})
    rows = cases(20_000, 1, shift=2.5)
    labels = np.array(own.serve(rows)["labels"])
    assert own.side("missed")["error_rate"] == pytest.approx(
        (labels[rows.bad == "yes"] == "negative").mean(), abs=0.02
    )
    assert [own.side(each)["verdict"] for each in ("missed", "false_alarms")] == ["broken", "holds"]


def test_a_models_subjects_are_needed_and_count_in_the_verdict(api):
    table = cases(6_000, 99).drop(columns="case")
    table["patient"] = table.index // 2
    own = Named(api, table, negative={"audit": 1})
    assert "'patient'" in api.refused("/predict", model_id=own.name, data=SURE)
    rows = cases(600, 1).assign(x=-2.0, bad="no", patient=lambda t: t.index)
    rows.loc[200:239, ["bad", "patient"]] = "yes", 0
    own.serve(rows)
    assert own.side()["verdict"] == "unclear"
    (other := Named(api, table, negative={"audit": 1})).serve(rows.assign(patient=rows.index))
    assert other.side()["verdict"] == "broken"


@pytest.fixture(scope="module")
def served(api):
    own = Named(api, negative={"audit": 0.1})
    own.serve(cases(15_000, 1))
    return own


def test_a_challenger_is_compared_on_live_cases_that_neither_model_learned_from(api, served):
    fields = {"name": served.name, "promote": False, "recorded": {"name": served.name}}
    refit = api.ok("/fit", **fields)
    assert list(refit["coefficients"].values()) == pytest.approx([0, 3], abs=0.3)
    assert api.ok("/cv", recorded=fields["recorded"])["metrics"]["auc"] > 0.9
    path, asked = f"/models/{served.name}/evaluate", RECORDED | {"against": refit["model_id"]}
    assert "has not learned from" in api.refused(path, **asked)
    rows = cases(3_000, 2)
    answers = served.serve(rows)
    found = api.ok(path, by="version", **asked)
    assert found["rows"] == answers["labels"].count("undecided") + len(answers["audited"])
    assert found["metrics"]["event_rate"] == pytest.approx(0.5, abs=0.04)
    assert abs(found["comparison"]["auc_difference"]) < 1e-6
    assert "leave out `y`" in api.refused(path, y=[1], **RECORDED)


@pytest.mark.parametrize("audit", [0, 0.5])
def test_rows_that_nobody_checked_count_as_wrong_in_a_certificate(api, audit):
    """Without the audit, the outcomes that came by themselves are all good news."""
    own, rows = Named(api, negative={"audit": audit}), cases(8_000, 1)
    labels = np.array(own.predict(rows)["labels"])
    own.tell(rows[(labels == "undecided") | ((rows.bad == "no") & (rows.index % 2 == 0))])
    wish = {"thresholds": {"max_error": {"among_negative": 0.3}}, "save": False}
    for model in (
        api.ok(f"/models/{own.name}/revise", **wish, **RECORDED),
        api.ok("/fit", recorded={"name": own.name}, **wish),
    ):
        assert model["thresholds"]["down"] is None


def test_an_audit_that_saw_no_error_certifies_no_false_target():
    """Cleared rows are wrong 4% of the time, and one in 50 of them is checked."""
    parent = fit(
        np.repeat([[0.0], [1], [2]], 100, axis=0), np.arange(300) % 10 < np.repeat([1, 2, 9], 100)
    )
    options = {"thresholds": {"max_error": {"among_negative": 0.02}}, "weight_kind": "sampling"}

    def certifies(seed, is_drawn):
        random = np.random.default_rng(seed)
        x = np.repeat([0.0, 1, 2], [40, 1_000, 500])
        y = random.random(len(x)) < np.select([x == 0, x == 1], [0.04, 0.001], 0.9)
        data = dataset(x[:, None], y, weights=np.where(x == 0, 50, 1))
        data.is_drawn = is_drawn
        return revise(
            parent, data, ReviseOptions(**options, seed=seed)
        ).report.certificate.negative.certified

    assert np.mean([certifies(seed, True) for seed in range(100)]) <= 0.1
    assert np.mean([certifies(seed, False) for seed in range(100)]) > 0.2
