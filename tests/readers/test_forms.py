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
