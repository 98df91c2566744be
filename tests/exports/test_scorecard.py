import io
import math

import numpy as np
import pandas as pd
import pytest

from tests.servers import TINY
from tests.service.lifecycle.loans import csv, loans


def place(side, value):
    """As a person with the card would find a row's bin."""
    if side["kind"] == "levels":
        return lambda label: value in label.split(" | ")
    if math.isnan(value):
        return lambda label: label == "(missing)"

    def holds(label):
        if label[0] in "<>":
            return value < float(label[1:]) if label[0] == "<" else value >= float(label[2:])
        low, _, high = label.partition(" to <")
        return label == "any value" or (high and float(low) <= value < float(high))

    return holds


def points(card, row):
    total = card["base_points"]
    for table in card["tables"]:
        tests = [place(side, row[side["column"]]) for side in table["sides"]]
        (found,) = (
            each
            for each in table["bins"]
            if all(test(label) for test, label in zip(tests, each["labels"], strict=True))
        )
        total += found["points"]
    return total


def test_points_add_up_to_the_score_within_the_stated_rounding(api):
    shapes = {"max_bins": 5, "pairs": [["income", "home"]]}
    model = api.ok("/fit", csv(loans(3_000)), target="bad", shapes=shapes)["model_id"]
    card = api.get(
        f"/models/{model}/scorecard", params={"points": 500, "odds": 20, "pdo": 40}
    ).json()
    new = loans(200, 1)
    found = api.ok("/predict", csv(new), model_id=model)
    risks = np.array(found["probabilities"])
    exact = 500 + 40 * np.log2((1 - risks) / risks / 20)
    totals = np.array([points(card, row) for row in new.to_dict("records")])
    assert np.abs(totals - exact).max() <= card["rounding"] <= 0.5 * (len(card["tables"]) + 1)
    cuts = card["thresholds"]
    assert cuts["negative_above"] == pytest.approx(500 + 40 * math.log2(9 / 20))
    labels = np.where(
        exact <= cuts["positive_at_most"],
        "positive",
        np.where(exact > cuts["negative_above"], "negative", "undecided"),
    )
    assert labels.tolist() == found["labels"]


def test_the_csv_has_the_same_points_and_no_formula(api):
    rows = {"=kind": ["=1+1" if x else "b" for (x,) in TINY["X"]], "y": TINY["y"]}
    path = f"/models/{api.ok('/fit', data=rows, target='y')['model_id']}/scorecard"
    text = api.get(path, headers={"accept": "text/csv"}).text
    assert text == api.get(path, params={"format": "csv"}).text
    table = pd.read_csv(io.StringIO(text))
    assert table.bin.dropna().tolist() == ["'=1+1", "b"]
    assert table.points[:2].sum() == pytest.approx(600 + 20 * math.log2(3 / 7 / 50), abs=1)


def test_a_model_with_slopes_is_pointed_to_shapes(api):
    path = f"/models/{api.ok('/fit', **TINY)['model_id']}/scorecard"
    response = api.get(path)
    assert (response.status_code, "`shapes`" in response.text) == (422, True)
    assert "pdo" in api.get(path, params={"pdo": 0}).text
