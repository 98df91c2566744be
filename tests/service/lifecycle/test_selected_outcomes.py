"""Rows whose outcome is known only because of the label that they got."""

import json

import numpy as np
import pytest
from scipy.special import expit

from logitd.core.evaluation.selection import _scarce
from logitd.core.threshold_options import Band
from tests.service.lifecycle.loans import WISH, codes, csv, loans

NEW = loans(6_000, 1, intercept=-1.8)


@pytest.fixture(scope="module")
def model(api):
    fields = {"target": "bad", "thresholds": WISH, "missing": "impute"}
    return api.ok("/fit", csv(loans(4_000)), **fields)


@pytest.fixture(scope="module")
def labels(api, model):
    return np.array(api.ok("/predict", csv(NEW), model_id=model["model_id"])["labels"])


def send(api, model, action, table, **fields):
    return api.ok(f"/models/{model['model_id']}/{action}", csv(table), target="bad", **fields)


def known_only(wanted):
    return NEW.assign(bad=NEW.bad.where(wanted))


def test_outcomes_that_are_missing_at_random_are_a_fair_sample(api, model):
    for seed in range(10):
        known = np.random.default_rng(seed).random(len(NEW)) < 0.1 * (seed + 0.5)
        result = send(api, model, "evaluate", known_only(known)[: 600 * (seed + 1)])
        assert "outcomes_selected" not in codes(result)
        assert result["metrics"]["auc"] > 0.7


@pytest.mark.parametrize("others_are_sent", [True, False])
@pytest.mark.parametrize("known", [["negative"], ["negative", "undecided"]])
def test_only_the_figures_that_accepted_rows_support_are_given(
    api, model, labels, known, others_are_sent
):
    accepted = np.isin(labels, known)
    table = known_only(accepted) if others_are_sent else NEW[accepted]
    result = send(api, model, "evaluate", table, by="home", against=model["model_id"])
    metrics, whole = result["metrics"], send(api, model, "evaluate", NEW)
    assert "outcomes_selected" in codes(result)
    assert metrics["coverage"] == (whole["metrics"]["coverage"] if others_are_sent else None)
    for own in (metrics, result["groups"]["own"]["metrics"], result["comparison"]["metrics"]):
        assert {own[name] for name in ("auc", "auc_ci", "log_loss", "decided_accuracy")} == {None}
    assert result["gains"] is result["scores"] is result["comparison"]["auc_difference"] is None
    assert metrics["observed_over_expected"] > 0
    assert result["certificate_check"]["negative"] == whole["certificate_check"]["negative"]
    assert result["certificate_check"]["positive"]["verdict"] == "unclear"
    path, form = f"/models/{model['model_id']}/evaluate", {"target": "bad"}
    page = api.post(path, files={"file": csv(table)}, data=form, headers={"accept": "text/html"})
    assert "only accepted cases" in page.text


@pytest.mark.parametrize("others_are_sent", [True, False])
def test_a_prediction_gives_no_more(api, model, labels, others_are_sent):
    accepted = labels == "negative"
    table = csv(known_only(accepted) if others_are_sent else NEW[accepted])
    result = api.ok("/predict", table, model_id=model["model_id"], target="bad")
    assert (result["metrics"]["auc"], codes(result)) == (None, {"outcomes_selected"})


def test_good_news_alone_does_not_show_that_a_certificate_holds(api, model, labels):
    """Most of the accepted loans that went bad have not been reported yet."""
    table = known_only((labels != "negative") | (NEW.index % 2 == 0) & (NEW.bad == 0))
    side = send(api, model, "evaluate", table)["certificate_check"]["negative"]
    assert (side["errors"], side["verdict"], side["pending"] > 1_000) == (0, "unclear", True)


@pytest.mark.parametrize("others_are_sent", [True, False])
def test_a_revision_neither_drifts_from_them_nor_certifies_beyond_them(
    api, model, labels, others_are_sent
):
    decided = labels != "undecided"
    table = known_only(decided) if others_are_sent else NEW[decided]
    wish = {"max_error": {"among_negative": 0.1}}
    revised = send(api, model, "revise", table, thresholds=wish, recalibrate="intercept")
    assert revised["metrics"]["auc"] is None
    found = send(api, revised, "evaluate", loans(40_000, 2, intercept=-1.8))
    assert "drift" not in codes(found)
    assert 0.05 < found["certificate_check"]["negative"]["error_rate"] < 0.1
    given = np.array(api.ok("/predict", csv(NEW), model_id=revised["model_id"])["labels"])
    assert (given[~decided] == "negative").mean() < (0.15 if others_are_sent else 1e-9)
    again = api.ok(f"/models/{revised['model_id']}/revise", thresholds={"up": 0.8, "down": 0.2})
    assert again["metrics"]["coverage"] is None
    for each in (revised, again):
        assert api.get(f"/models/{each['model_id']}/report").status_code == 200


@pytest.mark.parametrize("overrides", [0.002, 0.01, 0.1, 0.3])
def test_a_few_overrides_do_not_make_a_fair_sample(api, model, labels, overrides):
    wish, fresh = {"max_error": {"among_negative": 0.1}}, loans(20_000, 2, intercept=-1.8)
    table = NEW[(labels == "negative") | (np.random.default_rng(0).random(len(NEW)) < overrides)]
    assert send(api, model, "evaluate", table)["metrics"]["auc"] is None
    revised = model
    for rows in (table, table[1:]):
        revised = send(api, revised, "revise", rows, thresholds=wish)
        assert "outcomes_selected" in codes(revised)
        assert revised["thresholds"]["down"] <= model["thresholds"]["down"]
    assert (
        send(api, revised, "evaluate", fresh)["certificate_check"]["negative"]["error_rate"] < 0.1
    )


def test_drift_is_not_taken_for_selection():
    """The scores move by up to three deviations, which all but empties a label."""
    random, band = np.random.default_rng(0), Band(down=0.1, up=0.8)
    usual, alarms = np.array([0.2, 0.74, 0.06]), 0
    for shift in np.linspace(-4, 4, 400):
        chances = expit(random.normal(shift - 1, 1.5, random.choice([300, 3_000])))
        shares = np.bincount(np.digitize(chances, [0.1, 0.8]), minlength=3) / len(chances)
        alarms += bool(_scarce(chances, shares, len(chances), band, usual))
    assert alarms <= 20


def test_drift_among_lumpy_scores_is_not_taken_for_selection():
    """A strong column of seven values, whose mix changes, puts the scores in seven lumps."""
    random, band, alarms = np.random.default_rng(0), Band(down=0.1, up=0.8), 0
    for _ in range(200):
        lumps, mix = np.sort(random.normal(-1, 2, 7)), random.dirichlet([5] * 7)
        before, after = (
            expit(random.choice(lumps, 3_000, p=each / each.sum()) + random.normal(0, 0.1, 3_000))
            for each in (mix, mix * np.exp(0.25 * lumps))
        )
        usual, shares = (
            np.bincount(np.digitize(each, [0.1, 0.8]), minlength=3) / 3_000
            for each in (before, after)
        )
        alarms += bool(_scarce(after, shares, 3_000, band, usual))
    assert alarms <= 10


def test_a_label_that_drift_has_emptied_was_not_cut_off():
    chances, band = expit(np.random.default_rng(0).normal(-1.5, 0.7, 2_000)), Band(down=0.1, up=0.8)
    assert not _scarce(chances, np.array([0.15, 0.85, 0]), 2_000, band, np.array([0.2, 0.7, 0.1]))


def test_a_models_sampling_weights_weigh_new_rows_too(api):
    def sampled(seed):
        table = loans(8_000, seed)
        table = table[(table.bad == 1) | (table.index % 5 == 0)]
        return table.assign(w=np.where(table.bad == 1, 1, 5))

    fields = {"weights": "w", "weight_kind": "sampling"}
    model = api.ok("/fit", csv(sampled(1)), target="bad", missing="impute", **fields)
    found, named = (send(api, model, "evaluate", sampled(2), **each) for each in ({}, fields))
    assert (found["metrics"], codes(found) - codes(named)) == (named["metrics"], {"weights_found"})
    assert 0.85 < found["metrics"]["observed_over_expected"] < 1.15


def test_the_complete_rows_of_the_training_table_certify_nothing(api):
    table = loans(2_000, 3)
    assert table.isna().any(axis=None)
    model = api.ok("/fit", csv(table), target="bad", missing="impute")
    form = {"target": "bad", "thresholds": json.dumps(WISH)}
    path = f"/models/{model['model_id']}/revise"
    reply = api.post(path, files={"file": csv(table.dropna())}, data=form)
    assert (reply.status_code, "these very rows" in reply.text) == (422, True)
