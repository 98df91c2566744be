import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitd
from tests.derived.tables import SHOP_RISKS, chances, entries, fitted, payments
from tests.service.lifecycle.loans import csv, records

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
COLUMNS = ["shop", "card", "device", "y"]
TRAINING, NEW = payments(6_000)[COLUMNS], payments(1_000, 1)[COLUMNS]


@pytest.fixture(scope="module")
def model():
    return fitted(TRAINING, shapes="auto", categorical=["device"])


def test_levels_are_learned_listed_and_blamed(model):
    listed = entries(model)["shop"]["levels"]
    risks = SHOP_RISKS[[int(each["label"][5:]) for each in listed]]
    assert np.mean(np.sign(risks) == np.sign([each["effect"] for each in listed])) > 0.9
    assert listed[0]["rows"] == (TRAINING.shop == listed[0]["label"]).sum()
    found = model.decide(NEW, explain=3)
    logits = np.log(found.probability / (1 - found.probability))
    assert np.ptp(logits - found.filter(like="contribution").sum(axis=1)) < 1e-9
    assert (found.reason_1[found.contribution_1.abs() > 0.5] == "shop").mean() > 0.9


def test_a_new_level_is_decided_only_where_many_rows_were_alone_in_theirs(model):
    rows = {"shop": ["new", "Shop-1", None], "card": ["visa"] * 3, "device": ["1", "new", "1"]}
    assert model.decide(rows)["withheld"] == [
        None,
        "device: unseen level 'new'",
        "shop: missing value",
    ]


def test_a_row_scores_the_same_alone_and_however_its_level_is_spelled(api, model):
    key, expected = (
        api.post("/models", content=model.export()).json()["model_id"],
        chances(model, NEW),
    )
    loose = NEW.drop(columns="y").assign(shop=NEW.shop.str.upper(), device=NEW.device.astype(float))
    assert_allclose(api.ok("/predict", csv(loose), model_id=key)["probabilities"], expected)
    for at, record in enumerate(records(loose[:10])):
        assert api.ok("/predict", data=[record], model_id=key)["probabilities"] == pytest.approx(
            [expected[at]]
        )
    assert api.ok(f"/models/{key}/evaluate", csv(NEW))["drift"]["moved"] == []
    assert "the strongest levels" in api.get(f"/models/{key}/report").text
    assert "'shop'" in api.get(f"/models/{key}/scorecard").json()["detail"][0]["msg"]


def test_combinations_of_levels_are_learned():
    random = np.random.default_rng(0)
    one, other = random.integers(0, 100, 8_000), random.integers(0, 3, 8_000)
    logits = random.choice([-2, 2], (100, 3))[one, other]
    table = pd.DataFrame({"a": one, "b": other, "y": random.random(8_000) < expit(logits)})
    model = fitted(table, shapes="auto", categorical=["a", "b"])
    assert np.abs(chances(model, table) - expit(logits)).mean() < 0.08


@pytest.mark.parametrize("levels", [100, 3_000])
def test_useless_levels_flatter_no_training_figure(levels):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(0, levels, 6_000), "y": random.random(6_000) < 0.5})
    assert fitted(table, shapes="auto", categorical=["a"]).summary().metrics["auc"] < 0.55


def test_a_code_that_repeats_is_a_category_with_shapes_and_is_not_called_text_without():
    table = pd.DataFrame({"merchant": [f"m{at % 2_500}" for at in range(11_000)]})
    table = table.assign(x=np.arange(11_000) % 7, y=np.arange(11_000) % 2_500 < 900)
    assert fitted(table, shapes="auto").summary().metrics["auc"] > 0.95
    assert "only `shapes`" in fitted(table).summary().left_out[0]["reason"]
    with pytest.raises(logitd.RefusedError, match=r"max_levels.*`shapes`"):
        fitted(table, categorical=["merchant"])


def test_a_scorecard_keeps_its_table_of_levels():
    card = fitted(TRAINING[["shop", "y"]], shapes={"max_bins": 4}).scorecard()
    assert (card.kind == "bin").sum() == 4


def test_large_levels_of_one_size_are_no_drift(api):
    """A training row has 39 or 40 others in its level, and a later row finds one more."""
    table = pd.DataFrame({"shop": [f"s{at % 120}" for at in range(4_860)]})
    random = np.random.default_rng(0)
    old, new = (table.assign(y=random.random(4_860) < 0.3) for _ in range(2))
    model = api.ok("/fit", csv(old), target="y", shapes="auto")
    found = api.ok(f"/models/{model['model_id']}/evaluate", csv(new), target="y")
    assert found["drift"]["columns"]["shop[rows]"]["psi"] < 0.01
