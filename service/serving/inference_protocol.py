"""The Open Inference Protocol's messages, as a prediction request and from its result."""

import struct
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictStr

from logitd.core.arrays import Array, with_nulls
from logitd.core.errors import InputError
from logitd.core.model.predict import Prediction
from logitd.core.model.scorer import Scorer
from logitd.core.option_types import Count
from logitd.core.options import Outside
from logitd.core.thresholds.bands import LABELS
from logitd.service.ledger.cases import offset_name
from logitd.service.messages.json_body import read_object
from logitd.service.messages.parsing import validated
from logitd.service.messages.payload import Payload
from logitd.service.messages.requests import PredictRequest
from logitd.service.serving.reply import Answer, Reply
from logitd.service.serving.scoring import LABEL_NAMES, ScoringTask
from logitd.service.serving.tensors import is_number_matrix, row_fields, tensor_array
from logitd.service.settings import Settings

HEADER_LENGTH = "inference-header-content-length"
_OUTPUTS = {"probability": "FP64", "label": "BYTES", "reason": "BYTES", "audited": "BOOL"}
_USUAL_OUTPUTS = ("probability", "label")


def _packed(text: str) -> bytes:
    return struct.pack("<I", len(encoded := text.encode())) + encoded


_PACKED_LABELS = np.array([_packed(each) for each in LABELS], object)


class _Open(BaseModel):
    """The protocol lets clients add fields."""

    model_config = ConfigDict(defer_build=True)


class TensorParameters(_Open):
    binary_data_size: Count | None = None
    binary_data: StrictBool | None = None
    binary_data_output: StrictBool = False
    outside: Outside | None = Field(None, description="In the request's own, as in /predict")
    record: StrictBool = Field(True, description="Likewise")


class Tensor(_Open):
    name: StrictStr
    shape: Annotated[list[Count], Field(min_length=1, max_length=2, fail_fast=True)]
    datatype: StrictStr
    parameters: TensorParameters | None = None
    data: list[Any] | None = None


class WantedOutput(_Open):
    name: Literal["probability", "label", "reason", "audited"]
    parameters: TensorParameters | None = None


class InferRequest(_Open):
    id: StrictStr | None = None
    parameters: TensorParameters | None = None
    inputs: list[Tensor] = Field(
        min_length=1, fail_fast=True, description="One matrix, or a tensor for each column"
    )
    outputs: list[WantedOutput] | None = Field(None, max_length=4)


class InferReply(_Open):
    model_name: str
    model_version: str | None = None
    id: str | None = None
    outputs: list[Tensor]


class TensorMetadata(_Open):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(_Open):
    name: str
    versions: list[str]
    platform: str = "logitd"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


def metadata(name: str, versions: list[int], model: Scorer, case: str | None) -> ModelMetadata:
    """`case` is the column of the ids, if the model's name has a ledger."""
    known = model.layout.inputs
    inputs = {each: "BYTES" if each in known.kinds else "FP64" for each in model.columns}
    if model.reading.offset:
        inputs[offset_name(model)] = "FP64"
    for column in filter(None, (case, case and model.reading.group_column)):
        inputs.setdefault(column, "BYTES")
    tensors = (
        [TensorMetadata(name=k, datatype=v, shape=[-1]) for k, v in each.items()]
        for each in (inputs, _OUTPUTS)
    )
    return ModelMetadata(
        name=name, versions=list(map(str, versions)), inputs=next(tensors), outputs=next(tensors)
    )


@dataclass(slots=True)
class _TensorTask(ScoringTask):
    arrays: dict[str, Array]

    def request_for(self, model: Scorer) -> PredictRequest:
        given = {name: getattr(self.request, name) for name in ("model_id", "outside", "record")}
        return validated(PredictRequest, given | row_fields(self.arrays, model))

    def rows(self) -> float:
        return max(map(len, self.arrays.values()))

    def has_loose_cells(self) -> bool:
        return not is_number_matrix(self.arrays)


def read_task(payload: Payload, settings: Settings, reference: str) -> ScoringTask:
    body, length = memoryview(payload.body), payload.headers.get(HEADER_LENGTH, "")
    end = int(length) if length.isdecimal() and len(length) < 19 else len(body)
    fields = read_object(bytes(body[:end]))
    if isinstance(inputs := fields.get("inputs"), list):
        settings.limits.check_columns(len(inputs) - 1)  # One may be the offset.
    request, arrays = validated(InferRequest, fields), {}
    for tensor in request.inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        content = (tensor.data or []) if size is None else body[end : end + size]
        arrays[tensor.name] = tensor_array(tensor.name, tensor.datatype, tensor.shape, content)
        end += size or 0
    if len(arrays) < len(request.inputs):
        raise InputError("two inputs have one name", "inputs")
    given = (
        request.parameters.model_dump(include={"outside", "record"}) if request.parameters else {}
    )
    options = validated(PredictRequest, {"model_id": reference, **given})
    return _TensorTask(options, None, partial(_write, request), arrays)


def _write(infer: InferRequest, answer: Answer) -> Reply:
    prediction, identity = answer.prediction, answer.stored.identity
    by_default = infer.parameters is not None and infer.parameters.binary_data_output
    asked: dict[str, bool | None] = {
        each.name: each.parameters.binary_data if each.parameters else None
        for each in infer.outputs or []
    }
    outputs, blobs = [], []
    usual = [*_USUAL_OUTPUTS, *["audited"] * (prediction.audited is not None)]
    for name, binary in (asked or dict.fromkeys(usual)).items():
        output: dict[str, Any] = {
            "name": name,
            "datatype": _OUTPUTS[name],
            "shape": [len(prediction.labels)],
        }
        if by_default if binary is None else binary:
            blobs.append(_binary_output(name, prediction))
            output["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            output["data"] = _output(name, prediction)
        outputs.append(output)
    known = {
        "model_name": identity.name or identity.model_id,
        "model_version": identity.version and str(identity.version),
        "id": infer.id,
    }
    header = orjson.dumps(
        {key: value for key, value in known.items() if value is not None} | {"outputs": outputs}
    )
    if not blobs:
        return Reply(header, "application/json")
    return Reply(
        b"".join([header, *blobs]), "application/octet-stream", {HEADER_LENGTH: str(len(header))}
    )


def _output(name: str, prediction: Prediction) -> list[Any]:
    if name == "probability":
        return with_nulls(prediction.probabilities)
    if name == "label":
        return list(LABEL_NAMES[prediction.labels].tolist())
    if name == "audited":
        return (
            [False] * len(prediction.labels)
            if prediction.audited is None
            else list(prediction.audited.tolist())
        )
    why = {each.row: each.text() for each in prediction.unscored + prediction.withheld}
    return [why.get(row, "") for row in range(len(prediction.labels))]


def _binary_output(name: str, prediction: Prediction) -> bytes:
    if name == "probability":
        return prediction.probabilities.astype("<f8").tobytes()
    if name == "label":
        return b"".join(_PACKED_LABELS[prediction.labels].tolist())
    if name == "audited":
        return bytes(_output(name, prediction))
    return b"".join(map(_packed, _output(name, prediction)))
