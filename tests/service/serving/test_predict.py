import csv
import io
import math

import numpy as np
import pyarrow as pa
import pytest

from logitd.readers.columnar import arrow_rows_if_plain
from tests.reference import voters
from tests.servers import TINY

ARROW = "application/vnd.apache.arrow.stream"


@pytest.fixture(scope="module")
def tiny(api):
    return api.ok("/fit", **TINY)["model_id"]


@pytest.fixture(scope="module")
def table(api):
    options = {
        "splines": {"age": 3},
        "interactions": [["selfLR", "party"]],
        "features": ["age", "selfLR", "party"],
    }
    return api.ok("/fit", data=voters().to_dict("list"), target="vote", **options)["model_id"]


def stream(columns, compression=None):
    table, sink = pa.table(columns), io.BytesIO()
    with pa.ipc.new_stream(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("up", "down", "label"),
    [
        (0.5, 0.5, "positive"),
        (0.9, 0.5, "undecided"),
        (0.9, 0.51, "negative"),
        (None, None, "undecided"),
    ],
)
def test_a_probability_equal_to_a_threshold(api, up, down, label):
    model = api.ok("/fit", **TINY, intercept=False)["model_id"]
    result = api.ok("/predict", model_id=model, X=[[0]], thresholds={"up": up, "down": down})
    assert (result["probabilities"], result["labels"]) == ([0.5], [label])


def test_the_loss_of_a_saturated_row_is_not_clipped(api, tiny):
    metrics = api.ok("/predict", model_id=tiny, X=[[1000]], y=[0])["metrics"]
    assert metrics["log_loss"] == pytest.approx(math.log(1 / 4) + 1000 * math.log(28 / 3))
    assert metrics["auc"] is None


def test_refusals(api, tiny, table):
    assert "2 columns" in api.refused("/predict", model_id=tiny, X=[[1, 2]])
    assert "row 1 has the label 7" in api.refused("/predict", model_id=tiny, X=[[1], [1]], y=[0, 7])
    assert "no offset" in api.refused("/predict", model_id=tiny, X=[[1]], offset=[1])
    assert "'party'" in api.refused("/predict", model_id=table, data=[{"age": 30, "selfLR": 1}])
    assert "nothing" in api.refused("/predict", status=404, model_id="nothing", X=[[1]])
    ridge = api.ok("/fit", **TINY, penalty={"strength": 1}, offset=[0] * 20)["model_id"]
    assert "needs `offset`" in api.refused("/predict", model_id=ridge, X=[[1]])
    assert "standard errors" in api.refused(
        "/predict", model_id=ridge, X=[[1]], offset=[0], interval=0.9
    )


def test_a_row_that_cannot_be_scored_says_why_and_the_rest_are_served(api, table):
    good = {"age": 40, "selfLR": 4, "party": "left"}
    faults = [
        {"party": "green"},
        {"party": None},
        {"age": None},
        {"age": "forty"},
        {"selfLR": 1e300},
    ]
    rows = [good, *(good | fault for fault in faults), good | {"party": " LEFT ", "age": "40"}]
    result = api.ok("/predict", model_id=table, data=rows, explain=1, interval=0.9, y=[0] * 7)
    assert [tuple(each.values()) for each in result["unscored"]] == [
        (1, "party", "unseen level 'green'"),
        (2, "party", "missing value"),
        (3, "age", "missing value"),
        (4, "age", "not a finite number"),
        (5, None, "values too large to score"),
    ]
    for field in ("probabilities", "intervals", "reasons"):
        assert result[field][1:6] == [None] * 5
    assert result["labels"] == ["negative", *["undecided"] * 5, "negative"]
    assert result["probabilities"][6] == pytest.approx(result["probabilities"][0])
    assert result["metrics"]["coverage"] == pytest.approx(2 / 7)


def test_a_row_scores_the_same_alone_in_a_large_batch_and_in_every_form(api, table):
    rows = voters()[["party", "selfLR", "age", "town"]]
    many = rows.loc[np.tile(rows.index, 30)]
    expected = api.ok("/predict", model_id=table, data=rows[:1].to_dict("records"))[
        "probabilities"
    ][0]
    for form in (
        {"data": many.to_dict("records")},
        {"data": rows.rename(columns=str.upper).to_dict("list")},
        {"file": many.to_csv(index=False)},
        {"file": stream(rows.to_dict("list"))},
    ):
        assert api.ok("/predict", model_id=table, **form)["probabilities"][0] == pytest.approx(
            expected, rel=1e-13
        )


def test_reasons_are_by_input_column_and_add_up_to_the_distance_from_the_average(api, table):
    result = api.ok("/predict", model_id=table, data=voters().to_dict("list"), explain=5)
    chances = np.array(result["probabilities"])
    logits = np.log(chances / (1 - chances))
    sizes = np.array([[each["contribution"] for each in row] for row in result["reasons"]])
    assert {each["feature"] for each in result["reasons"][0]} == {"age", "selfLR", "party"}
    assert sizes.sum(axis=1) == pytest.approx(logits - logits.mean())
    assert (np.diff(np.abs(sizes)) <= 0).all()


def test_overriding_the_thresholds_drops_the_certificate(api):
    wish = {"max_error": {"among_positive": 0.3, "among_negative": 0.3}}
    model = api.ok(
        "/fit", data=voters().to_dict("list"), target="vote", features=["selfLR"], thresholds=wish
    )
    request = {"model_id": model["model_id"], "X": [[7]]}
    assert api.ok("/predict", **request)["certificate"] == model["certificate"] is not None
    other = api.ok("/predict", **request, thresholds={"up": 0.5, "down": 0.5})
    assert (other["certificate"], other["thresholds"]) == (None, {"up": 0.5, "down": 0.5})
    assert api.ok("/predict", **request, outside="decide")["certificate"] is None


@pytest.mark.parametrize(("compression", "rows"), [(None, 500), ("zstd", np.inf), ("lz4", np.inf)])
def test_only_uncompressed_arrow_has_a_known_cost(compression, rows):
    assert arrow_rows_if_plain(stream({"x1": [0.5] * 500}, compression)) == rows


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_arrow_in_and_out(api, tiny, compression):
    body = stream({"other": [5, 6, 7], "x1": [0.0, 1.0, None]}, compression)
    response = api.post(
        "/predict",
        params={"model_id": tiny},
        content=body,
        headers={"content-type": ARROW, "accept": ARROW},
    )
    result = pa.ipc.open_stream(response.content).read_all().to_pydict()
    assert result["probability"] == [pytest.approx(0.2), pytest.approx(0.7), None]
    assert result["unscored"] == [None, None, "x1: missing value"]


def test_a_csv_reply_holds_no_formula(api):
    model = api.ok("/fit", **TINY, feature_names=["=1+1"])["model_id"]
    request = {"model_id": model, "data": {"=1+1": [1, None]}, "explain": 1}
    scored, unscored = csv.DictReader(
        io.StringIO(api.post("/predict", json=request, headers={"accept": "text/csv"}).text)
    )
    assert (float(scored["probability"]), scored["reason_1"]) == (pytest.approx(0.7), "'=1+1")
    assert (unscored["probability"], unscored["label"], unscored["unscored"]) == (
        "",
        "undecided",
        "'=1+1: missing value",
    )


def test_a_withheld_row_is_undecided_with_its_reason_in_every_form(api, tiny):
    request, reason = (
        {"model_id": tiny, "X": [[2], [50]]},
        "50 is far outside the training range, 0 to 1",
    )
    result = api.ok("/predict", **request, y=[1, 1])
    assert (result["labels"], result["metrics"]["coverage"]) == (["positive", "undecided"], 0.5)
    assert result["withheld"] == [{"row": 1, "column": "x1", "reason": reason}]
    as_csv, as_arrow = (
        api.post("/predict", json=request, headers={"accept": each}) for each in ("text/csv", ARROW)
    )
    for rows in (
        list(csv.DictReader(io.StringIO(as_csv.text))),
        pa.ipc.open_stream(as_arrow.content).read_all().to_pylist(),
    ):
        assert (rows[1]["label"], rows[1]["withheld"]) == ("undecided", f"x1: {reason}")
    infer = {
        "inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 1], "data": [50]}],
        "outputs": [{"name": "label"}, {"name": "reason"}],
    }
    for parameters, expected in (
        ({}, ["undecided", f"x1: {reason}"]),
        ({"outside": "decide"}, ["positive", ""]),
    ):
        outputs = api.ok(f"/v2/models/{tiny}/infer", **infer, parameters=parameters)["outputs"]
        assert [each["data"][0] for each in outputs] == expected


def test_the_reply_has_the_type_that_accept_ranks_highest(api, tiny):
    request = {"model_id": tiny, "X": [[1]], "interval": 0.9}
    accept = {"accept": "application/json;q=0.5, text/csv;q=0.9"}
    (row,) = csv.DictReader(io.StringIO(api.post("/predict", json=request, headers=accept).text))
    assert [float(row["low"]), float(row["high"])] == api.ok("/predict", **request)["intervals"][0]


def test_a_requests_offset_comes_before_the_column_that_training_used(api):
    model = api.ok("/fit", data={"x": [0] * 10 + [1] * 10, "o": [0] * 20}, y=TINY["y"], offset="o")
    request = {"model_id": model["model_id"], "data": [{"x": 0, "o": math.log(4)}]}
    assert api.ok("/predict", **request)["probabilities"] == pytest.approx([0.5])
    assert api.ok("/predict", **request, offset=[0])["probabilities"] == pytest.approx([0.2])
