import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.readers.test_tables import workbook
from tests.servers import TINY, Server
from tests.service.serving.test_predict import stream


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_body_bytes": 100_000, "max_cells": 10_000, "max_columns": 50, "max_levels": 20}
    server = Server(tmp_path_factory.mktemp("strict"), **limits, max_iterations=100, max_folds=10)
    yield server
    server.stop()


def test_body_size_declared_or_chunked(strict):
    for content in (b" " * 100_001, (b" " * 10_000 for _ in range(11))):
        response = strict.post("/predict", content=content)
        assert (response.status_code, "max_body_bytes" in response.text) == (413, True)


def test_each_limit_is_named(strict):
    levels = {"g": [f"v{i % 21}" for i in range(84)], "y": [0, 1] * 42}
    crossed = {"a": list("abcdefghij") * 9, "b": list("abcdefghi") * 10, "y": [0, 1] * 45}
    nested = []
    for _ in range(20):
        nested = [nested]
    assert "max_cells" in strict.refused("/fit", status=413, X=[[0]] * 2_000, y=[0, 1] * 1_000)
    assert "max_columns" in strict.refused("/fit", X=[[0] * 51] * 2, y=[0, 1])
    assert "max_columns" in strict.refused(
        "/fit", data=crossed, target="y", interactions=[["a", "b"]]
    )
    assert "max_levels" in strict.refused("/fit", data=levels, target="y")
    assert "max_iterations" in strict.refused(
        "/fit", **TINY, solver={"name": "newton", "max_iter": 101}
    )
    assert "max_folds" in strict.refused("/cv", **TINY, folds=4, repeats=3)
    assert "max_nesting" in strict.refused("/fit", **TINY, features=nested)


def test_files_that_are_small_only_when_compressed(strict):
    columns = {"x": np.zeros(1_000_000), "y": np.zeros(1_000_000)}
    pq.write_table(pa.table(columns), parquet := io.BytesIO())
    for file in (parquet.getvalue(), stream(columns, "zstd"), "x,y\n" + "0,1\n" * 20_000):
        assert "max_cells" in strict.refused("/fit", file, status=413, target="y")
    for file in (stream({"y": ["a" * 10**7]}, "zstd"), workbook([["x", "y"], *[[0, 1]] * 2_000])):
        assert "unpacks" in strict.refused("/fit", file, status=413, target="y")


def test_a_request_past_the_memory_limit_is_refused_and_the_service_goes_on(serve):
    server = serve(max_memory_bytes=420_000_000)
    pq.write_table(
        pa.table({"x": np.zeros(12_000_000), "y": np.arange(12_000_000) % 2}), file := io.BytesIO()
    )
    assert "max_memory_bytes" in server.refused("/cv", file.getvalue(), status=413, target="y")
    assert server.ok("/fit", **TINY)["estimator"] == "mle"
