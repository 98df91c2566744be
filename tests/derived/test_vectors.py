import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import logitd
from tests.derived.tables import chances, entries, fitted, posts
from tests.service.lifecycle.loans import csv

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1_500, 30))
LOGITS = 2 * (X[:, 0] > 0.5) - 2 * (X[:, 1] > 0.5)
Y = RANDOM.random(1_500) < expit(LOGITS)
FORMS = {
    "numbers": ((X > 0.5) * 10.0 ** (np.arange(30) % 5) + 7).tolist(),
    "tags": [[f"t{at}" for at in np.flatnonzero(row > 0.5)] for row in X],
    "objects": [
        {f"t{at}": 10.0 ** (at % 5) for at in np.flatnonzero(row > 0.5).tolist()} for row in X
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_kind_is_learned_whatever_its_units_and_scores_alike_in_every_form(api, form):
    cells = FORMS[form]
    key = api.ok("/fit", data={"v": cells, "y": Y.tolist()}, target="y", vectors=["v"])["model_id"]
    expected = api.ok("/predict", data={"v": cells}, model_id=key)["probabilities"]
    assert np.abs(expected - expit(LOGITS)).mean() < 0.07
    frame = pd.DataFrame({"v": cells})
    as_text = frame.assign(v=frame.v.map(json.dumps))
    assert_allclose(api.ok("/predict", csv(as_text), model_id=key)["probabilities"], expected)
    assert_allclose(api.ok("/predict", frame.to_parquet(), model_id=key)["probabilities"], expected)
    with logitd.Client(api.url) as client:
        assert_allclose(client.predict(key, frame).probability, expected)
        assert_allclose(chances(client.download(key), frame[:1]), expected[:1])
        assert entries(client.download(key))["v"]["levels"][0]["label"] in ("[0]", "t0")
    assert_allclose(chances(fitted(frame.assign(y=Y), vectors=["v"]), frame), expected, rtol=1e-4)
    tensor = {"shape": [2, 30], "datatype": "FP32", "data": cells[:2]}
    if form != "numbers":
        tensor = {"shape": [2], "datatype": "BYTES", "data": as_text.v[:2].tolist()}
    found = api.ok(f"/v2/models/{key}/infer", inputs=[{"name": "v"} | tensor])
    assert_allclose(found["outputs"][0]["data"], expected[:2])


def test_what_training_says_nothing_about_is_not_decided():
    numbers, tags = (
        fitted({"v": FORMS[form], "y": Y}, vectors=["v"]) for form in ("numbers", "tags")
    )
    found = numbers.decide({"v": [None, [1e6] * 30]})
    assert (found["unscored"][0], "far outside" in found["withheld"][1]) == (
        "v: missing value",
        True,
    )
    found = tags.decide({"v": [["new"], ["new", "t3"], []]})
    assert found["withheld"] == ["v: training had none of these entries", None, None]
    for model, cells in ((numbers, [[1.0, 2.0]]), (numbers, [["t1"]]), (tags, [[1.0]])):
        with pytest.raises(logitd.RefusedError, match="as in training"):
            model.decide({"v": cells})


@pytest.mark.parametrize("cell", [[1.0], ["a"], {"a": 1}, 3, "[1,", [[1.0]], [1e300] * 30])
def test_a_cell_of_another_form_is_refused(api, cell):
    data = {"v": [*FORMS["numbers"][:19], cell], "y": [0, 1] * 10}
    assert "column 'v'" in api.refused("/fit", data=data, target="y", vectors=["v"])


def test_lists_are_left_out_unless_they_are_named(api):
    data = {"v": FORMS["tags"], "x": X[:, 0].tolist(), "y": Y.tolist()}
    for body in ({"data": data}, {"file": pd.DataFrame(data).to_parquet()}):
        assert "`vectors`" in api.ok("/fit", target="y", **body)["left_out"][0]["reason"]


def test_a_sparse_matrix_behind_a_vectorizer(api):
    training, new = posts(1_500), posts(500, 1)
    pipeline = make_pipeline(TfidfVectorizer(), logitd.Classifier(shapes="auto"))
    assert pipeline.fit(training.post, training.y).score(new.post, new.y) > 0.75
    matrix = pipeline[0].transform(new.post)
    assert pipeline[1].n_features_in_ == matrix.shape[1]
    assert_allclose(pipeline[1].predict_proba(matrix.toarray()), pipeline.predict_proba(new.post))
    with logitd.Client(api.url) as client:
        model = client.fit(pipeline[0].transform(training.post), training.y, shapes="auto")
        assert_allclose(
            client.predict(model, matrix).probability, pipeline.predict_proba(new.post)[:, 1]
        )
        with pytest.raises(logitd.RefusedError, match="has 3 columns"):
            client.predict(model, matrix[:, :3])
        with pytest.raises(logitd.RefusedError, match="has 3 features"):
            client.download(model).predict_proba(matrix[:, :3])
    with pytest.raises(logitd.RefusedError, match="NaN"):
        pipeline[1].predict_proba(matrix * np.nan)
