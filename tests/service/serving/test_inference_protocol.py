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
