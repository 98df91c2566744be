import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import logitd
from logitd.core.data import words
from logitd.core.data.partitions import InMemory
from logitd.core.data.rows import NO_FEATURES, Rows
from logitd.core.data.splits import with_inner_folds
from logitd.core.features import prevalidation
from tests.derived.tables import FILLER, chances, entries, fitted, posts
from tests.service.lifecycle.loans import codes, csv, records

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
TRAINING, NEW = posts(2_000), posts(600, 1)
TRAINING.loc[:1, "post"] += " confidential"


@pytest.fixture(scope="module", params=["auto", None])
def model(request):
    return fitted(TRAINING, text=["post"], shapes=request.param)


def test_words_marks_and_scripts():
    assert words.words_of("It’s FREE!! 好评 Ärger👍 हिन्दी") == [
        *["it", "'", "s", "free", "!", "!", "好", "评", "ärger", "👍", "हिन्दी"]
    ]


@given(st.text(st.characters(max_codepoint=127)))
def test_plain_text_has_the_words_that_any_text_has(text):
    assert [*words.words_of(text), "é"] == words.words_of(text + " é")


def test_groups_of_letters():
    groups = words.LetterGroups.of(["ab", "c"])
    spelled = groups.spelled(np.arange(len(groups.keys)))
    assert sorted(zip(groups.words.tolist(), spelled, strict=True)) == [
        (0, " ab"),
        (0, " ab "),
        (0, "ab "),
        (1, " c "),
    ]
    assert (words.group_keys(spelled) == groups.keys).all()


def test_each_fold_is_a_ridge_regression(monkeypatch):
    random = np.random.default_rng(0)
    X = random.standard_normal((2_000, 8)).astype(np.float32)
    y = random.random(2_000) < expit(X[:, 0] - X[:, 1] - 1)
    parts = with_inner_folds(InMemory([Rows(NO_FEATURES, 2.0 * y - 1, None, None, {}, 0)]), 0)
    rows = prevalidation.FoldedRows.of(parts)
    monkeypatch.setattr(prevalidation, "_TOLERANCE", 1e-7)
    descent = prevalidation._Descent(rows, prevalidation.WideDesign(X), 8)
    descent.run(np.full((8, 5), 100, np.float32))
    for fold in range(5):
        expected = LogisticRegression(alpha=100).fit(X[rows.fold != fold], y[rows.fold != fold])
        assert_allclose(descent.coef[:, fold], expected.coef_[0], atol=2e-3)


def test_it_learns_the_words_and_says_which(model):
    truth = 3 * (NEW.post.str.endswith("scamming") * 1.0 - NEW.post.str.endswith("thanks"))
    assert np.abs(chances(model, NEW) - expit(truth + 0.5 * NEW.age)).mean() < 0.05
    listed = entries(model)["post"]["words"]
    assert (listed[0]["label"], listed[-1]["label"]) == ("scamming", "thanks")
    assert listed[0]["rows"] == TRAINING.post.str.contains("scamming").sum()
    assert model.summary().features == ["post", "age"]
    assert "confid" not in model.export().decode()
    assert "post" in repr(model.summary())


def test_reasons_are_the_callers_columns_and_add_up(model):
    found = model.decide(NEW, explain=2)
    logits = np.log(found.probability / (1 - found.probability))
    assert np.ptp(logits - found.contribution_1 - found.contribution_2) < 1e-9
    scams = found[NEW.post.str.endswith("scamming")]
    assert set(scams.reason_1) == {"post"}
    assert scams.words_1.str.startswith("scamming").all()
    assert (scams.value_1 == NEW.post[scams.index]).all()


def test_a_new_form_of_a_word_counts_by_its_letters(model):
    start = " ".join(FILLER[:6])
    found = chances(model, {"post": [f"{start} scammer", f"{start} well"], "age": [0, 0]})
    assert found[0] > found[1] + 0.15


def test_another_script_is_withheld_and_an_empty_text_is_not(model):
    found = model.decide({"post": ["Это мошенничество, берегитесь", "", None], "age": [0] * 3})
    assert found["withheld"] == ["post: training had almost none of this text's words", None, None]
    assert found["probability"][1] == found["probability"][2]


def test_a_row_scores_the_same_alone_and_in_every_form(api, model):
    with logitd.Client(api.url) as client:
        key, rows = client.upload(model).model_id, NEW.drop(columns="y")
        expected = chances(model, rows)
        assert_allclose(client.predict(key, rows).probability, expected, rtol=1e-12)
    for body in ({"file": csv(rows)}, {"file": rows.to_parquet()}, {"data": records(rows)}):
        assert_allclose(
            api.ok("/predict", model_id=key, **body)["probabilities"], expected, rtol=1e-12
        )
    for at, record in enumerate(records(rows[:20])):
        record["post"] = f" {record['post'].upper()}\n"
        found = api.ok("/predict", model_id=key, data=[record], explain=2)
        assert found["probabilities"] == pytest.approx([expected[at]], rel=1e-12)
        assert ["words" in each for each in found["reasons"][0]].count(True) == 1
    tensors = [
        {"name": name, "datatype": kind, "shape": [3], "data": rows[name][:3].tolist()}
        for name, kind in (("post", "BYTES"), ("age", "FP64"))
    ]
    found = api.ok(f"/v2/models/{key}/infer", inputs=tensors)
    assert_allclose(found["outputs"][0]["data"], expected[:3], rtol=1e-12)


@pytest.mark.parametrize("role", [None, "groups", "time"])
def test_no_training_figure_is_flattered_by_noise_or_by_an_authors_copies(role):
    table = posts(300, effect=0).assign(age=0)
    if role:
        table = table.loc[table.index.repeat(5)].assign(author=np.arange(1_500) // 5)
    # With `time`, nothing says that the copies are one case, and a curve may learn them by heart.
    shapes = None if role == "time" else "auto"
    model = fitted(table, text=["post"], shapes=shapes, **{role: "author"} if role else {})
    assert model.summary().metrics["auc"] < 0.65


def test_counts_are_dealt_as_the_rows_that_they_stand_for():
    """Each text has a line for its events and one for its other rows."""
    random = np.random.default_rng(0)
    risks, texts = expit(random.normal(0, 2, 40)), [f"{a} {a} on" for a in FILLER[:40]]
    events = random.binomial(25, risks, (2, 40)).ravel()
    table = pd.DataFrame({"post": texts * 2, "y": events, "n": 25})
    model = fitted(table, text=["post"], trials="n")
    assert np.corrcoef(chances(model, {"post": texts}), risks)[0, 1] > 0.9
    assert (model.summary().statistics["rows"], model.summary().statistics["rows_dropped"]) == (
        80,
        0,
    )


def test_sampling_weights_give_the_populations_risks():
    table = posts(6_000)
    table = table[table.y | (table.index % 4 == 0)]
    model = fitted(
        table.assign(w=np.where(table.y, 1, 4)), text=["post"], weights="w", weight_kind="sampling"
    )
    assert chances(model, NEW).mean() == pytest.approx(NEW.y.mean(), abs=0.04)


def test_it_is_certified_watched_evaluated_revised_and_drawn(api):
    table = TRAINING.assign(post=TRAINING.post.str.replace("thanks", "<script>"))
    fresh = NEW.assign(post=NEW.post.str.replace("thanks", "<script>"))
    wish = {"max_error": {"among_positive": 0.2}}
    model = api.ok("/fit", csv(table), target="y", text="post", shapes="auto", thresholds=wish)
    path = f"/models/{model['model_id']}"
    found = api.ok(f"{path}/evaluate", csv(fresh), target="y")
    assert found["certificate_check"]["positive"]["error_rate"] < 0.25
    assert found["drift"]["moved"] == []
    assert "seen_rows" in codes(api.ok(f"{path}/evaluate", csv(table[::-1]), target="y"))
    api.ok("/predict", csv(fresh.assign(post="scamming " + fresh.post)), model_id=model["model_id"])
    assert "post" in api.get(f"{path}/drift").json()["moved"]
    revised = api.ok(f"{path}/revise", csv(fresh), target="y", recalibrate="slope")
    risks = api.ok("/predict", csv(fresh), model_id=revised["model_id"])["probabilities"]
    assert roc_auc_score(fresh.y, np.round(risks, 12)) == pytest.approx(found["metrics"]["auc"])
    page = api.get(f"{path}/report").text
    assert ("the strongest words" in page, "<script" in page) == (True, False)
    for route in ("scorecard", "export?format=sql&dialect=sqlite&table=t"):
        assert (reply := api.get(f"{path}/{route}")).status_code == 422
        assert "'post'" in reply.text


def test_refusals_name_the_way_out(api):
    def refused(table, **fields):
        return api.refused("/fit", data=records(table), target="y", **fields)

    assert "`text`" in refused(TRAINING.drop(columns="age"))
    assert "max_text_length" in refused(NEW[:20].assign(post="a" * 100_001), text=["post"])
    assert "more than one of" in refused(NEW, text=["post"], categorical=["post"])
    assert "no feature" in refused(NEW, text=["post"], exclude=["post"])
    assert "inner folds" in refused(NEW.assign(g=NEW.index % 3), text=["post"], groups="g")


@pytest.mark.parametrize("texts", [[""] * 40, [f"u{at}" * 3 for at in range(40)], ["same"] * 40])
@pytest.mark.parametrize("shapes", ["auto", None])
def test_text_with_nothing_to_learn_gives_the_event_rate(texts, shapes):
    model = fitted({"post": texts, "y": [0, 0, 0, 1] * 10}, text=["post"], shapes=shapes)
    again = logitd.Classifier.from_export(model.export())
    assert chances(again, {"post": texts}).mean() == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize(
    "edit", [(r'"columns":\["post"', '"columns":["other"'), (r'"effects":\[', '"effects":[1,')]
)
def test_an_import_whose_parts_do_not_fit_is_refused(api, model, edit):
    reply = api.post("/models", json=json.loads(re.sub(*edit, model.export().decode(), count=1)))
    assert (reply.status_code, "match" in reply.text) == (422, True)
