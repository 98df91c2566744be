"""What runs on the event loop gives an answer or a refusal, at a cost bound by its bytes."""

import json
import random
import time
import tracemalloc
from contextlib import suppress
from functools import partial

import pytest

from logitd.core.errors import InputError
from logitd.readers.formats import ARROW
from logitd.service.messages.payload import Payload
from logitd.service.refusals import Refusal
from logitd.service.serving import inference_protocol, scoring
from logitd.service.settings import Settings
from logitd.service.storage.identity import unsaved_identity
from logitd.service.storage.models import PackedModel, StoredModel, compressed
from tests.core.helpers import fit
from tests.servers import TINY
from tests.service.serving.test_predict import stream

# Far above what linear work takes on a slow machine, and far below what quadratic work does.
SECONDS, SECONDS_PER_BYTE = 0.1, 2e-6
MEMORY, MEMORY_PER_BYTE = 2**20, 120
SETTINGS = Settings(store="memory")
DOCUMENT = fit({"g": ["a", "b"] * 10, "x": range(20)}, TINY["y"]).model_dump_json().encode()
MODEL = StoredModel.of(PackedModel(unsaved_identity(None), compressed(DOCUMENT)))
INFER = partial(inference_protocol.read_task, reference="m")
PIECES = [
    *(bytes([each]) for each in b'[]{},:"\\-.e09 \n\0\xff;=&%'),
    b"null",
    b"true",
    b"[],",
    b"{},",
    b'"a",',
    b'"X":[[',
    b"1e999",
]


def tensor(name, datatype, shape, **content):
    return {"name": name, "datatype": datatype, "shape": shape, **content}


def as_json(**fields):
    return {}, "", json.dumps(fields).encode()


def binary_tensors():
    sizes = [{"binary_data_size": size} for size in (5, 8)]
    head = as_json(
        inputs=[
            tensor("g", "BYTES", [1], parameters=sizes[0]),
            tensor("x", "FP64", [1], parameters=sizes[1]),
        ]
    )[2]
    return {inference_protocol.HEADER_LENGTH: str(len(head))}, "", head + b"\1\0\0\0a" + bytes(8)


PART = b'--b\r\ncontent-disposition: form-data; name="file"; filename="a"\r\n\r\n%b\r\n--b--\r\n'
TABLE = stream({"g": ["a", "b"], "x": [1.5, 2]})
SEEDS = {
    "matrix": (scoring.read_task, as_json(model_id="m", X=[[1.5, 2]] * 200, explain=1)),
    "records": (scoring.read_task, as_json(model_id="m", data=[{"g": "a", "x": "1.5"}], y=[1])),
    "arrow": (
        scoring.read_task,
        ({"content-type": ARROW, "accept": "text/*;q=0.5"}, "model_id=m&interval=0.9", TABLE),
    ),
    "form": (
        scoring.read_task,
        ({"content-type": "multipart/form-data; boundary=b"}, "model_id=m", PART % TABLE),
    ),
    "tensors": (
        INFER,
        as_json(
            inputs=[tensor("g", "BYTES", [1], data=["a"]), tensor("x", "FP64", [1, 1], data=[[1]])]
        ),
    ),
    "binary tensors": (INFER, binary_tensors()),
}


def serve(read_task, headers, query, body):
    task = read_task(Payload(headers, query, body), SETTINGS)
    return task.is_quick(MODEL) and scoring.answer(task, MODEL, SETTINGS)


def check_cost(read_task, headers, query, body):
    size = len(body) + len(query) + sum(map(len, headers.values()))

    def seconds():
        started = time.thread_time()
        with suppress(Refusal, InputError):
            serve(read_task, headers, query, body)
        return time.thread_time() - started

    # The first try may load a library, or meet a collection of garbage.
    assert any(seconds() < SECONDS + SECONDS_PER_BYTE * size for _ in range(2)), body[:300]
    tracemalloc.start()
    try:
        seconds()
        assert tracemalloc.get_traced_memory()[1] < MEMORY + MEMORY_PER_BYTE * size, body[:300]
    finally:
        tracemalloc.stop()


def mutated(text, draw, longest):
    start = draw.randrange(len(text) + 1)
    end = start + draw.choice([0, 1, 1, 4, 20])
    piece = draw.choice([draw.choice(PIECES), text[start:end], draw.randbytes(end - start), b""])
    repeats = longest // (len(piece) or 1) if draw.random() < 0.2 else 1
    return text[:start] + piece * repeats + text[end:]


@pytest.mark.parametrize("seed", SEEDS)
def test_mutated_requests(seed):
    draw, (read_task, (headers, query, body)) = random.Random(seed), SEEDS[seed]
    assert serve(read_task, headers, query, body)
    for _ in range(250):
        check_cost(read_task, headers, query, mutated(body, draw, 50_000))
    for _ in range(50 * bool(headers)):
        texts = {
            name: mutated(text.encode(), draw, 20_000).decode("latin-1")
            for name, text in (headers | {"": query}).items()
        }
        check_cost(read_task, headers, texts.pop(""), body)
        check_cost(read_task, texts, query, body)


MANY_NAMES = dict.fromkeys(map(str, range(50_000)), 0)


@pytest.mark.parametrize(
    ("read_task", "fields"),
    [
        (INFER, {"inputs": [tensor("X", "FP64", [5_001], data=[1] * 5_000 + ["a" * 5_000])]}),
        (INFER, {"inputs": [{}] * 5_000}),
        (INFER, {"inputs": [{}] * 190_000}),
        (INFER, {"inputs": [tensor("X", "FP64", [2**31, 0], data=[])]}),
        (INFER, {"inputs": [tensor("X", "BYTES", [1, 50_000], data=[""] * 50_000)]}),
        (scoring.read_task, {"model_id": "m", "X": [[1, 2]], "thresholds": MANY_NAMES}),
        (scoring.read_task, MANY_NAMES),
    ],
)
def test_requests_that_are_made_to_be_costly(read_task, fields):
    check_cost(read_task, *as_json(**fields))
