"""The Open Inference Protocol's input tensors, as arrays and then as a request's rows."""

import math
import struct
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

from logitd.core.arrays import Array
from logitd.core.errors import InputError, listed, quoted
from logitd.core.model.scorer import Scorer
from logitd.service.ledger.cases import offset_name

_DTYPES = {"BOOL": "?"} | {
    f"{name}{8 * size}": f"<{code}{size}"
    for name, code, sizes in (
        ("INT", "i", (1, 2, 4, 8)),
        ("UINT", "u", (1, 2, 4, 8)),
        ("FP", "f", (2, 4, 8)),
    )
    for size in sizes
}
# Clients write NaN as null.
_NUMBERS = {int, float, bool, NoneType}


def tensor_array(
    name: str, datatype: str, shape: list[int], content: list[Any] | memoryview
) -> Array:
    """`content` is the tensor's JSON data, or its bytes."""
    if datatype not in _DTYPES and datatype != "BYTES":
        message = f"input {quoted(name)} has the unknown datatype {quoted(datatype)}"
        raise InputError(message, "inputs")
    try:
        if isinstance(content, list):
            values = _from_json(content, datatype)
        elif datatype == "BYTES":
            values = np.array(_texts(content), object)
        else:
            values = np.frombuffer(content, _DTYPES[datatype])
        if values.size:
            return values.reshape(shape)
    except ValueError, OverflowError, struct.error:
        pass
    wanted = f"{math.prod(shape) or 'any'} values of {datatype}"
    raise InputError(f"input {quoted(name)} does not hold {wanted}", "inputs")


def _from_json(data: list[Any], datatype: str) -> Array:
    """Types are checked first: NumPy would make every cell as wide as the longest text."""
    kinds = set(map(type, data))
    if kinds == {list} and len(set(map(len, data))) == 1:
        data = list(chain.from_iterable(data))
        kinds = set(map(type, data))
    if not kinds <= (_NUMBERS | {str} if datatype == "BYTES" else _NUMBERS):
        raise ValueError
    if datatype.startswith("FP"):
        return np.array(data, float)
    return np.array(data, object if datatype == "BYTES" or NoneType in kinds else None)


def _texts(binary: memoryview) -> list[str]:
    texts, end = [], 0
    while end < len(binary):
        start = end + 4
        end = start + struct.unpack_from("<I", binary, end)[0]
        texts.append(str(binary[start:end], "utf-8"))
    if end > len(binary):
        raise ValueError
    return texts


def is_number_matrix(arrays: dict[str, Array]) -> bool:
    first = next(iter(arrays.values()))
    return len(arrays) == 1 and first.ndim == 2 and first.dtype != object


def row_fields(arrays: dict[str, Array], model: Scorer) -> dict[str, Any]:
    """The fields of a prediction request that hold these rows."""
    inputs, first = model.layout.inputs, next(iter(arrays.values()))
    if is_number_matrix(arrays) and not inputs.kinds and np.isfinite(first).all():
        return {"X": first.astype(float)}
    vectors = [name for name, kind in inputs.kinds.items() if kind == "vectors"]
    if len(arrays) == 1 and model.columns == vectors:
        arrays = {vectors[0]: first}
    elif len(arrays) == 1 and first.ndim == 2:
        if first.shape[1] != len(model.columns):
            message = f"X has {first.shape[1]} columns; the model's {len(model.columns)} are"
            raise InputError(f"{message} {listed(model.columns)}", "inputs")
        arrays = dict(zip(model.columns, first.T, strict=True))
    elif arrays.keys().isdisjoint(model.columns):
        # A matrix, with a tensor of ids or offsets beside it.
        matrices = [name for name, own in arrays.items() if own.shape[1:] == (len(model.columns),)]
        for name in matrices[:1]:
            others = {key: own for key, own in arrays.items() if key != name}
            arrays = dict(zip(model.columns, arrays[name].T, strict=True)) | others
    columns = {
        name: array.tolist()
        if name in vectors and array.ndim == 2 and array.dtype != object
        else _cells(name, array, as_levels=name in inputs.kinds)
        for name, array in arrays.items()
    }
    offset = offset_name(model)
    return {"data": columns, "offset": offset if offset in columns else None}


def _cells(name: str, array: Array, *, as_levels: bool) -> list[Any]:
    if array.size != len(array):
        raise InputError(f"input {quoted(name)} must be one column, or the only input", "inputs")
    if as_levels and array.dtype.kind == "f" and array.itemsize < 8:
        array = array.astype(str).astype(float)  # The level 0.2 would be 0.20000000298.
    return [cell if cell == cell else None for cell in array.ravel().tolist()]
