"""A row gets the same result in whatever form it is sent."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.test_tables import workbook
from tests.service.serving.test_predict import stream

LEVELS = ["plain", '"quoted"', 'in"side', "two words", "Ünï", "7", "NA", "a,b"]
CELLS = [*LEVELS, "quoted", ' "quoted" ', " PLAIN ", "plain.", "7.0", "07", '""', "", "new", None]
numbers = st.none() | st.floats(-50, 50) | st.integers(-50, 50) | st.just(1.125)
tables = st.lists(st.tuples(numbers, st.sampled_from(CELLS)), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def model(api):
    random = np.random.default_rng(0)
    data = {"x": random.normal(0, 5, 400).tolist(), "g": LEVELS * 50}
    return api.ok("/fit", data=data, y=random.integers(0, 2, 400).tolist())["model_id"]


def forms(rows):
    x, g = map(list, zip(*rows, strict=True))
    columns = {"id": list(range(len(x))), "g": pa.array(g, pa.string()), "x": pa.array(x, "f8")}
    pq.write_table(pa.table(columns), parquet := io.BytesIO())
    csv.writer(text := io.StringIO()).writerows([["x", "g", "id"], *((*row, 1) for row in rows)])
    yield {"data": {"x": x, "g": g}}
    yield {"data": {"X": x, "G": g}}
    yield {"data": [{"g": level, "x": number} for number, level in rows]}
    yield from ({"file": file} for file in (text.getvalue(), stream(columns), parquet.getvalue()))


def by_tensors(api, model, rows):
    x, g = zip(*rows, strict=True)
    header = json.dumps(
        {
            "inputs": [
                {"name": "g", "datatype": "BYTES", "shape": [len(g)], "data": g},
                {
                    "name": "x",
                    "datatype": "FP64",
                    "shape": [len(x)],
                    "parameters": {"binary_data_size": 8 * len(x)},
                },
            ]
        }
    ).encode()
    response = api.post(
        f"/v2/models/{model}/infer",
        content=header + np.array(x, float).tobytes(),
        headers={"inference-header-content-length": str(len(header))},
    )
    return [output["data"] for output in response.json()["outputs"]]


@given(tables)
def test_json_csv_arrow_parquet_and_tensors_agree(api, model, rows):
    first, *others = (api.ok("/predict", model_id=model, **form) for form in forms(rows))
    assert all(other == first for other in others)
    assert by_tensors(api, model, rows) == [first["probabilities"], first["labels"]]


def test_every_level_that_trained_is_known(api, model):
    result = api.ok("/predict", model_id=model, data=[{"x": 0, "g": level} for level in LEVELS])
    assert result["unscored"] == []


TEXTS = ["12.125", "2,5", "1,234", "4.5", "1.234,5", "forty", "NA", "", True, 1e300, 900]
cells = st.fixed_dictionaries({}, optional={"x": numbers | st.sampled_from(TEXTS)})
records = st.builds(
    lambda cell, level, key: {key(name): value for name, value in (cell | {"g": level}).items()},
    cells,
    st.sampled_from([*CELLS, 7, 7.0, True]),
    st.sampled_from([str.lower, str.upper]),
)


@given(st.lists(records, min_size=2, max_size=5))
def test_a_record_scores_the_same_alone_as_in_any_batch(api, model, batch):
    batch = [{"x": 0, "g": "plain"}, *batch]
    together = api.ok("/predict", model_id=model, data=batch)
    for record, chance, label in zip(
        batch, together["probabilities"], together["labels"], strict=True
    ):
        if len(record) == 1:
            assert chance is None
        else:
            alone = api.ok("/predict", model_id=model, data=[record])
            assert (*alone["probabilities"], *alone["labels"]) == (pytest.approx(chance), label)


@pytest.mark.parametrize(
    ("separator", "column", "read"),
    [
        (",", ["12.125", "2,5"], [None, 2.5]),
        (",", ["12.125", "4.5", "2,5"], [12.125, 4.5, None]),
        (",", ["1,234", "2,5"], [None, 2.5]),
        (",", ["1,234", "4.5"], [1234, 4.5]),
        (",", ["1,234", "2,5", "3,5"], [1.234, 2.5, 3.5]),
        (";", ["12.125"], [None]),
        (";", ["12.125", "2,5"], [None, 2.5]),
        (";", ["12.125"] * 30 + ["2,5", "3,5"], [None] * 30 + [2.5, 3.5]),
        (";", ["1.234", "2,5", "3,5"], [1234, 2.5, 3.5]),
        (";", ["1,234", "2,5"], [1.234, 2.5]),
        (";", ["1.234", "2,5", "3,5", "4.5"], [None, 2.5, 3.5, None]),
    ],
)
def test_one_cell_never_changes_how_the_others_in_a_file_are_read(api, separator, column, read):
    model = api.ok("/fit", X=[[0], [0], [0], [2e4], [2e4], [2e4]], y=[0, 0, 1, 0, 1, 1])["model_id"]
    file = f"x1{separator}id\n" + "".join(f'"{cell}"{separator}1\n' for cell in column)
    result = api.ok("/predict", file, model_id=model)
    assert (
        result["probabilities"]
        == api.ok("/predict", data={"x1": read}, model_id=model)["probabilities"]
    )
    assert all("`decimal`" in each["reason"] for each in result["unscored"])


def test_a_typed_number_is_never_read_again_as_text(api):
    mixed, clean = [12.125, "2,5", "3,5", "1,5", 1.375, 4], [12.125, 2.5, 3.5, 1.5, 1.375, 4]
    y = [1, 0, 1, 0, 1, 0]
    expected = api.ok("/fit", data={"x": clean}, y=y)["coefficients"]
    assert api.ok("/fit", data={"x": mixed}, y=y)["coefficients"] == expected
    assert api.ok("/fit", workbook([["x"], *zip(mixed)]), y=y)["coefficients"] == expected


def test_an_omitted_key_is_not_filled(api):
    data = {"x": [None, 1, 2, 3] * 5, "g": ["a", "b", None, "a", "b"] * 4}
    model = api.ok("/fit", data=data, y=[0, 1, 1] * 6 + [0, 1], missing="impute")["model_id"]
    result = api.ok("/predict", model_id=model, data=[{"x": None, "g": None}, {"x": 1}, {"g": "a"}])
    assert [(each["row"], each["column"]) for each in result["unscored"]] == [(1, "g"), (2, "x")]


def test_another_column_can_contradict_the_decimal_mark(api):
    file = 'x,z,y\n12.125,0.5,1\n"2,5",0.25,0\n"3,5",1.5,1\n'
    assert "'12.125' in row 0" in api.refused("/fit", file, target="y")
