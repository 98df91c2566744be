"""Costs by row, and a capacity."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitd
from tests.service.lifecycle.loans import codes, csv, records

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
COSTS = {"false_positive": 20, "false_negative": "amount", "undecided": 4}


def sales(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=rows), "amount": random.lognormal(3, 1, rows)})
    return table.round(2).assign(
        fraud=np.where(random.random(rows) < expit(2 * table.x - 1), "yes", "no")
    )


OLD, NEW = sales(3_000, 0), sales(3_000, 1)


def cheapest(chances, amounts):
    chances = np.array(chances, float)
    expected = [chances * amounts, np.full(len(chances), 4), (1 - chances) * 20]
    return np.array(["negative", "undecided", "positive"])[np.argmin(expected, axis=0)].tolist()


def mean_cost(labels, table):
    labels, is_fraud = np.array(labels), table.fraud == "yes"
    missed, alarmed = (labels == "negative") & is_fraud, (labels == "positive") & ~is_fraud
    return np.mean(missed * table.amount + 20 * alarmed + 4 * (labels == "undecided"))


@pytest.fixture(scope="module")
def model(api):
    fields = {"target": "fraud", "exclude": ["amount"], "thresholds": {"costs": COSTS}}
    return api.ok("/fit", csv(OLD), **fields)["model_id"]


def test_each_row_gets_the_label_of_its_own_least_cost(api, model):
    found = api.ok("/predict", csv(NEW), model_id=model, target="fraud")
    assert found["labels"] == cheapest(found["probabilities"], NEW.amount)
    assert found["metrics"]["cost"] == pytest.approx(mean_cost(found["labels"], NEW))
    assert (found["thresholds"], found["costs"]["false_negative"]) == (None, "amount")
    band = {"up": 0.8, "down": 0.12}
    fixed = api.ok(f"/models/{model}/evaluate", csv(NEW), target="fraud", thresholds=band)
    assert fixed["metrics"]["cost"] > 1.1 * found["metrics"]["cost"]
    assert "'amount'" in api.refused("/predict", data=[{"x": 1}], model_id=model)
    assert api.ok("/predict", data=[{"x": -4}], model_id=model, thresholds=band)["labels"] == [
        "negative"
    ]


def test_a_row_whose_cost_is_not_known_is_withheld_even_where_others_are_decided(api, model):
    text = b"x,amount\n-3,$1.50\n-3,\n-3,-5\n-3,much\n3,\n,\xe2\x82\xac1\n-3,0\n"
    found = api.ok("/predict", text, model_id=model, outside="decide")
    assert found["labels"] == ["negative", *["undecided"] * 5, "negative"]
    assert [(each["row"], each["column"]) for each in found["withheld"]] == [
        (row, "amount") for row in (1, 2, 3, 4)
    ]
    assert None not in found["probabilities"][:5]


def test_folds_the_inference_protocol_and_revisions_go_by_each_rows_cost(api, model):
    fields = {"target": "fraud", "thresholds": {"costs": COSTS}}
    folds = api.ok("/cv", csv(OLD), predictions=True, **fields)
    assert folds["labels"] == cheapest(folds["probabilities"], OLD.amount)
    assert folds["metrics"]["cost"] == pytest.approx(mean_cost(folds["labels"], OLD))

    assert [each["name"] for each in api.get(f"/v2/models/{model}").json()["inputs"]] == [
        "x",
        "amount",
    ]
    rows = NEW[["x", "amount"]][:200].to_numpy()
    tensor = {
        "name": "rows",
        "shape": rows.shape,
        "datatype": "FP64",
        "data": rows.ravel().tolist(),
    }
    chances, labels = api.ok(f"/v2/models/{model}/infer", inputs=[tensor])["outputs"]
    assert labels["data"] == cheapest(chances["data"], rows[:, 1])

    plain = api.ok("/fit", csv(OLD), target="fraud", features=["x"])["model_id"]
    revised = api.ok(f"/models/{plain}/revise", csv(NEW), **fields)
    found = api.ok("/predict", csv(NEW), model_id=revised["model_id"])
    assert found["labels"] == cheapest(found["probabilities"], NEW.amount)
    assert revised["metrics"]["cost"] == pytest.approx(mean_cost(found["labels"], NEW))
    blind = api.ok(f"/models/{plain}/revise", thresholds={"costs": COSTS})
    assert (blind["thresholds"], blind["metrics"]["coverage"]) == (None, None)
    assert "its amount" in api.get(f"/models/{blind['model_id']}/report").text


def test_costs_must_be_a_column_of_amounts_and_not_the_outcome(api):
    def refusal(column):
        wish = {"costs": COSTS | {"false_negative": column}}
        return api.refused("/fit", csv(OLD.assign(town="a")), target="fraud", thresholds=wish)

    assert "no column 'price'" in refusal("price")
    assert "no other role" in refusal("fraud")
    assert "most rows have no cost in 'town'" in refusal("town")


def test_the_rules_read_as_sentences_about_the_outcome(api, model):
    sentence = "A row with fraud = yes that is labelled negative costs its amount"
    assert sentence in api.get(f"/models/{model}/report").text
    wish = {"costs": COSTS, "max_undecided": 0.1}
    own = logitd.Classifier(thresholds=wish).fit(OLD, "fraud")
    summary = " ".join(repr(own.summary()).split())
    assert (sentence in summary, "At most 10% of new rows" in summary) == (True, True)
    page = api.post(
        "/cv",
        json={"data": records(OLD), "target": "fraud", "thresholds": wish},
        headers={"accept": "text/html"},
    )
    assert sentence in page.text


def test_people_get_the_rows_on_which_they_save_the_most():
    wish = {"costs": COSTS, "max_undecided": 0.1}
    found = logitd.Classifier(thresholds=wish).fit(OLD, "fraud").decide(NEW, outside="decide")
    at_stake = np.minimum(found.probability * NEW.amount, (1 - found.probability) * 20)
    to_people = found.label == "undecided"
    assert 0.08 < to_people.mean() <= 0.105
    assert at_stake[to_people].min() > at_stake[~to_people].max()


def test_rows_that_get_no_label_use_up_the_capacity(api):
    def with_gaps(table, every):
        return csv(table.assign(x=table.x.mask(table.index % every == 0)))

    fields = {"target": "fraud", "thresholds": {"max_undecided": 0.2}}
    fitted = api.ok("/fit", with_gaps(OLD, 10), **fields)
    found = api.ok("/predict", with_gaps(NEW, 10), model_id=fitted["model_id"], target="fraud")
    assert 0.79 < found["metrics"]["coverage"] < 0.83
    full = api.ok("/fit", with_gaps(OLD, 4), **fields)
    assert (full["thresholds"], "over_capacity" in codes(full)) == ({"up": 0.5, "down": 0.5}, True)


def test_a_capacity_is_set_on_scores_of_rows_that_the_fit_has_not_seen():
    """With many columns of noise, a fit is far surer of its own rows than of others."""
    random = np.random.default_rng(0)
    X = random.standard_normal((10_400, 70))
    y = random.random(len(X)) < expit(2 * X[:, 0])
    own = logitd.Classifier(thresholds={"max_undecided": 0.2})
    assert (own.fit(X[:400], y[:400]).decide(X[400:]).label == "undecided").mean() < 0.22


def test_a_revision_sets_a_capacity_on_rows_that_need_no_outcomes(api, model):
    path, wish = f"/models/{model}/revise", {"max_undecided": 0.3}
    revised = api.ok(path, csv(NEW.drop(columns="fraud")), thresholds=wish)
    labels = api.ok("/predict", csv(NEW[["x"]]), model_id=revised["model_id"])["labels"]
    assert 0.28 < labels.count("undecided") / len(NEW) < 0.3
    assert "needs rows" in api.refused(path, thresholds=wish)
    both = wish | {"max_error": {"missed": 0.1}}
    assert "or with max_error" in api.refused(path, thresholds=both)


def test_a_capacity_counts_rows_with_no_outcome_and_outlasts_a_recalibration(api):
    def share(model, table):
        labels = api.ok("/predict", csv(table), model_id=model["model_id"])["labels"]
        return labels.count("undecided") / len(table)

    wish, declined = {"max_undecided": 0.1}, OLD.assign(fraud=OLD.fraud.mask(OLD.x > 0.6))
    fitted = api.ok("/fit", csv(declined), target="fraud", features=["x"], thresholds=wish)
    assert 0.07 < share(fitted, NEW) < 0.11
    calm = NEW.assign(x=NEW.x / 3 + 1.2)
    path = f"/models/{fitted['model_id']}/revise"
    revised = api.ok(path, csv(calm), target="fraud", recalibrate="intercept")
    assert (revised["max_undecided"], 0.08 < share(revised, calm) < 0.1) == (0.1, True)


def test_a_withheld_row_is_undecided_whatever_its_own_costs():
    random = np.random.default_rng(0)
    rows = {"x": (x := random.normal(size=400)), "amount": np.full(400, 10.0)}
    costs = {"false_positive": 10, "false_negative": "amount", "undecided": 4}
    model = logitd.Classifier(features=["x"], thresholds={"costs": costs})
    model.fit(rows, x + random.logistic(size=400) / 3 > 0)
    found = model.decide({"x": [2.0, 1e3], "amount": [10.0, 10.0]})
    assert found["label"] == ["positive", "undecided"]
