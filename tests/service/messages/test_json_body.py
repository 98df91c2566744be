import json

import numpy as np
import pytest

from logitd.service.messages.json_body import read_object
from logitd.service.refusals import Refusal

X = np.random.default_rng(0).normal(size=(3_000, 3)).tolist()


@pytest.mark.parametrize(
    "layout", [{}, {"indent": 2}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}]
)
@pytest.mark.parametrize("others", [({}, {}), ({"y": [1]}, {"z": [[2]], "id": 10**30})])
def test_a_large_matrix_becomes_one_exact_array(layout, others):
    fields = read_object(json.dumps(others[0] | {"X": X} | others[1], **layout).encode())
    assert fields.pop("X").tolist() == X
    assert fields == others[0] | others[1]


@pytest.mark.parametrize(
    "fields",
    [
        {"data": {"X": X}},
        {"data": {"X": X}, "X": "a"},
        *(
            {"X": [*X, row]}
            for row in ([1, 2], [1, 2, True], [1, False, 2], [1, 2, None], [1, 2, [3]], 1, {}, "]")
        ),
        {"X": [[]] * 1_000},
    ],
)
def test_anything_else_is_read_as_it_stands(fields):
    assert read_object(json.dumps(fields).encode()) == fields


@pytest.mark.parametrize("joint", ["", ",,", ",]", ",],[", "\f,"])
def test_a_fault_between_two_slices_is_no_json(joint):
    long_row = "[1" + " " * 70_000 + "]"
    with pytest.raises(Refusal):
        read_object(f'{{"X": [{long_row}{joint}{long_row}]}}'.encode())
    with pytest.raises(Refusal):
        read_object(f'{{"X": [{long_row},]}}'.encode())


def test_an_array_of_17_million_items_is_read_whole():
    items = read_object(b'{"y": [' + b"0," * 17_000_000 + b"1]}")["y"]
    assert (len(items), items[-1]) == (17_000_001, 1)
