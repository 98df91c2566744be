"""Ordered levels, thin bins, directions, and the choice of columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitd
from tests.service.lifecycle.loans import codes, csv

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "C"]
ORDER = {"grade": GRADES}
SHORT = {"max_bins": 5, "monotone": "auto", "max_columns": 4}


def loans(rows, seed):
    """`debt_again` nearly repeats `debt`. The worst grade is rare, and by luck never defaults."""
    random = np.random.default_rng(seed)
    rank = random.choice(7, rows, p=[0.2, 0.25, 0.2, 0.15, 0.1, 0.097, 0.003])
    table = pd.DataFrame(random.normal(size=(rows, 6)).round(2)).add_prefix("noise")
    table = table.assign(
        grade=np.array(GRADES)[rank],
        debt=(debt := random.normal(size=rows).round(2)),
        debt_again=(debt + 0.1 * random.normal(size=rows)).round(2),
        income=random.normal(size=rows).round(2),
        late=random.geometric(0.7, rows) - 1,
        town=random.choice(list("abcd"), rows),
    )
    logit = 0.35 * rank + 0.9 * debt - 0.4 * table.income + 0.4 * table.late - 2.5
    return table.assign(bad=(random.random(rows) < expit(logit)) & (rank < 6))


OLD, NEW = loans(12_000, 0), loans(2_000, 1)


def tables(**fields):
    card = logitd.Classifier(**fields).fit(OLD, "bad").scorecard()
    return dict(list(card[card.kind == "bin"].groupby("input")))


def test_one_request_gives_a_short_monotone_card_with_no_thin_bin():
    found = tables(shapes=SHORT, order=ORDER)
    (debt,) = found.keys() - {"grade", "income", "late"}
    assert (debt.startswith("debt"), len(found)) == (True, 4)
    for name, table in found.items():
        assert 2 <= len(table) <= 5
        assert table.rows.min() >= 0.02 * len(OLD)
        assert (table.points * (1 if name == "income" else -1)).is_monotonic_increasing
    assert " | ".join(found["grade"].bin) == " | ".join(GRADES)


def test_an_ordered_pandas_category_needs_no_order():
    ordered = OLD.assign(grade=pd.Categorical(OLD.grade, GRADES, ordered=True))
    shapes = {"pairs": 0, "monotone": {"grade": "up"}}
    rows = NEW[:1].loc[[0] * 7].assign(grade=GRADES)
    own = logitd.Classifier(shapes=shapes).fit(ordered, "bad").predict_proba(rows)[:, 1]
    told = logitd.Classifier(shapes=shapes, order=ORDER).fit(OLD, "bad").predict_proba(rows)[:, 1]
    assert own.tolist() == told.tolist() == sorted(told)


def test_min_share_sets_the_thinnest_bin_and_no_table_is_empty():
    thin, thick = (
        tables(shapes={"max_bins": 8, "pairs": 0, "min_share": each}) for each in (0, 0.1)
    )
    assert min(table.rows.min() for table in thin.values()) < 0.02 * len(OLD)
    assert min(table.rows.min() for table in thick.values()) >= 0.1 * len(OLD)
    assert all(table.points.any() for table in thick.values())
    assert len(thick) < OLD.shape[1] - 1


def test_a_column_with_no_table_is_still_a_feature_unless_columns_are_chosen(api):
    rows = OLD[["debt", "bad"]].assign(flag=OLD.index % 200 == 0)
    fitted = api.ok("/fit", csv(rows), target="bad", shapes={"max_bins": 4})
    assert (fitted["features"], "no_table" in codes(fitted)) == (["debt", "flag"], True)
    path = f"/models/{fitted['model_id']}"
    assert [each["inputs"] for each in api.get(f"{path}/effects").json()["effects"]] == [["debt"]]
    assert api.get(f"{path}/report").status_code == 200
    assert api.post("/models", content=api.get(f"{path}/export").content).status_code == 201
    assert (
        api.ok("/predict", X=[[3, 0]], model_id=fitted["model_id"], explain=2)["reasons"][0][1][
            "contribution"
        ]
        == 0
    )


def test_the_chosen_columns_are_all_that_the_model_needs(api):
    wish = {"max_error": {"among_negative": 0.1}}
    fields = {"target": "bad", "shapes": SHORT, "order": ORDER, "thresholds": wish}
    fitted = api.ok("/fit", csv(OLD), **fields)
    kept, path = fitted["features"], f"/models/{fitted['model_id']}"
    assert {each["column"] for each in fitted["left_out"]} == set(OLD) - {*kept, "bad"}
    found = api.ok(f"{path}/evaluate", csv(NEW[[*kept, "bad"]]), target="bad")
    assert (found["metrics"]["auc"] > 0.74, found["drift"]["moved"]) == (True, [])
    assert api.ok("/cv", csv(OLD), folds=2, **fields)["metrics"]["auc"] > 0.74
    own_rows = csv(OLD[[*kept, "bad"]][::-1])
    assert "these very rows" in api.refused(
        f"{path}/revise", own_rows, target="bad", thresholds=wish
    )


def test_named_dates_and_pairs_stay_and_count_toward_the_columns():
    rows = OLD.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(OLD.index % 28, "D"))
    shapes = {"max_columns": 4, "pairs": [["town", "late"]]}
    model = logitd.Classifier(shapes=shapes, dates=["day"]).fit(rows, "bad")
    kept = model.summary().features
    assert (kept[0].startswith("debt"), kept[1:]) == (True, ["late", "town", "day"])
    assert model.decide(rows[kept][:50]).probability.notna().all()
    with pytest.raises(logitd.RefusedError, match="raise `max_columns`"):
        logitd.Classifier(shapes=shapes | {"max_columns": 2}, dates=["day"]).fit(rows, "bad")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"order": {"grade": GRADES[:-1]}}, "lacks 'C'"),
        ({"order": {"grade": [*GRADES, "A"]}}, "twice"),
        ({"order": {"grades": GRADES}}, "no column 'grades'"),
        ({"shapes": {"monotone": {"grade": "up"}}}, "see `order`"),
    ],
)
def test_an_order_that_does_not_fit_is_refused(api, fields, words):
    assert words in api.refused("/fit", csv(OLD), target="bad", **fields)


def test_a_flag_too_rare_for_a_bin_takes_no_columns_place():
    rows = OLD.assign(flag=(OLD.bad & (OLD.index % 15 == 0)) | (OLD.index % 500 == 0))
    kept = logitd.Classifier(shapes=SHORT, order=ORDER).fit(rows, "bad").summary().features
    assert (len(kept), "flag" in kept) == (4, False)


def test_a_matrix_may_be_sent_whole_or_with_the_chosen_columns(api):
    X = OLD[["noise0", "debt", "noise1", "late"]].to_numpy()
    with logitd.Client(api.url) as client:
        model = client.fit(X, OLD.bad.to_numpy(), shapes={"max_columns": 2})
        found = [client.predict(model, each).probability for each in (X, X[:, 1::2])]
        assert (
            found[0].tolist()
            == found[1].tolist()
            == client.download(model).decide(X).probability.tolist()
        )
