import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.servers import TINY


@pytest.fixture(scope="module")
def client(api):
    api.ok("/fit", **TINY, name="served")
    api.ok(
        "/fit",
        data={"g": ["a"] * 10 + ["年"] * 10, "x": [1] * 20, "y": TINY["y"]},
        target="y",
        name="levels",
    )
    with triton.InferenceServerClient(api.url.removeprefix("http://")) as connected:
        yield connected


def tensor(name, values, **options):
    result = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return result.set_data_from_numpy(values, **options)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("served", "1") and not client.is_model_ready("absent")
    assert client.get_server_metadata()["name"] == "logitd"
    inputs = client.get_model_metadata("levels")["inputs"]
    assert [(each["name"], each["datatype"]) for each in inputs] == [("g", "BYTES"), ("x", "FP64")]


@pytest.mark.parametrize("repeats", [1, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_matrix_on_the_clients_defaults(client, dtype, repeats):
    result = client.infer(
        "served", [tensor("X", np.array([[0], [1], [2]] * repeats, dtype))], request_id="r"
    )
    assert result.as_numpy("probability")[-3:-1] == pytest.approx([0.2, 0.7])
    assert result.as_numpy("label")[:3].tolist() == [b"undecided", b"undecided", b"positive"]
    assert result.get_response()["id"] == "r"


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_for_each_column(client, binary):
    inputs = [
        tensor("x", np.ones((2, 1)), binary_data=binary),
        tensor("g", np.array(["年", "a"], object), binary_data=binary),
    ]
    result = client.infer(
        "levels", inputs, "1", [triton.InferRequestedOutput("probability", binary)]
    )
    assert result.as_numpy("probability") == pytest.approx([0.7, 0.2])
    assert result.as_numpy("label") is None


def test_a_lone_column_by_its_name_keeps_its_gaps(client):
    result = client.infer("served", [tensor("x1", np.array([1, np.nan]))])
    assert result.as_numpy("probability") == pytest.approx([0.7, np.nan], nan_ok=True)


def test_errors_have_the_protocols_shape(client):
    with pytest.raises(InferenceServerException, match="X has 3 columns"):
        client.infer("served", [tensor("X", np.ones((2, 3)))])


def infer(api, model, **tensors):
    """Each tensor is its datatype, shape and JSON data."""
    inputs = [
        {"name": name, "datatype": datatype, "shape": shape, "data": data}
        for name, (datatype, shape, data) in tensors.items()
    ]
    reply = api.post(f"/v2/models/{model}/infer", json={"inputs": inputs}).json()
    return reply.get("error") or [each and round(each, 6) for each in reply["outputs"][0]["data"]]


@pytest.mark.parametrize("datatype", ["FP64", "FP32", "INT64"])
@pytest.mark.parametrize(
    ("shape", "data"), [([2], [1, None]), ([2, 1], [1, None]), ([2, 1], [[1], [None]])]
)
def test_null_is_a_gap_in_its_row_alone(api, client, datatype, shape, data):
    assert infer(api, "served", x1=(datatype, shape, data)) == [0.7, None]


@pytest.mark.parametrize("binary", [True, False])
def test_a_matrix_of_bytes(client, binary):
    rows = tensor("X", np.array([["年", "1"], ["a", "1.0"], ["a", ""]], object), binary_data=binary)
    found = client.infer("levels", [rows]).as_numpy("probability")
    assert found == pytest.approx([0.7, 0.2, np.nan], nan_ok=True)


def test_a_feature_named_offset(api, client):
    data = {"offset": [row[0] for row in TINY["X"]], "x": [1] * 20, "y": TINY["y"]}
    tensors = {"offset": ("FP64", [1], [1]), "x": ("FP64", [1], [1])}
    plain = api.ok("/fit", data=data, target="y")["model_id"]
    assert infer(api, plain, **tensors) == [0.7]
    shifted = api.ok("/fit", data=data, target="y", offset=[0] * 20)["model_id"]
    assert client.get_model_metadata(shifted)["inputs"][-1]["name"] == "offset_"
    assert infer(api, shifted, **tensors, offset_=("FP64", [1], [np.log(3 / 7)])) == [0.5]


def test_a_level_sent_as_float32(api, client):
    data = {"dose": [0.1] * 10 + [0.2] * 10, "y": TINY["y"]}
    model = api.ok("/fit", data=data, target="y", categorical=["dose"])["model_id"]
    result = client.infer(model, [tensor("dose", np.array([0.2], np.float32))])
    assert result.as_numpy("probability") == pytest.approx([0.7])


def test_the_clients_compression(client):
    rows = [tensor("X", np.ones((1, 1)))]
    result = client.infer("served", rows, request_compression_algorithm="gzip")
    assert result.as_numpy("probability") == pytest.approx([0.7])


@pytest.mark.parametrize("data", [[1, "2"], [1, [2]], [[1], [2, 3]], [1, {}], [1, 10**400], [1]])
def test_a_tensor_that_is_not_what_it_says(api, client, data):
    assert "does not hold 2 values of FP64" in infer(api, "served", x1=("FP64", [2], data))
