"""The rows that a request holds, as a Frame."""

from collections import Counter

from logitd.core.arrays import Floats
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.readers.frame import Buffer, Frame
from logitd.readers.lists import json_frame, matrix_frame
from logitd.service.messages.requests import DataFields


def check_form(request: DataFields, file: Buffer | None, source: str | None = None) -> None:
    if (request.X is None) + (request.data is None) + (file is None) + (source is None) != 3:
        raise InputError("give the rows in exactly one way: as `X`, as `data`, or as a `file`")
    if request.y is not None and request.target is not None:
        raise InputError("give `y` or `target`, not both", "target")
    if request.feature_names is not None and request.X is None:
        raise InputError(
            "`feature_names` names the columns of `X`; `features` picks a table's", "feature_names"
        )
    if file is None:
        request.refuse_those_not_for("anything but a file")


def frame_of(
    request: DataFields, file: Buffer | None, limits: Limits, names: list[str] | None = None
) -> Frame:
    """`names` are a model's inputs, for the columns of an `X` that has no names."""
    if request.data is not None:
        return json_frame(request.data)
    if request.X is None:
        from logitd.readers.files import file_frame

        assert file is not None
        return file_frame(file, request, limits, names or ())
    if names is None or request.feature_names is not None:
        names = _matrix_names(request.X, request.feature_names)
    elif request.X.shape[1] != len(names):
        message = f"X has {request.X.shape[1]} columns; the model's {len(names)} are"
        raise InputError(f"{message} {listed(names)}", "X")
    return matrix_frame(request.X, names)


def _matrix_names(matrix: Floats, names: list[str] | None) -> list[str]:
    if names is None:
        return [f"x{i + 1}" for i in range(matrix.shape[1])]
    if len(names) != matrix.shape[1]:
        message = f"X has {matrix.shape[1]} columns, and feature_names has {len(names)}"
        raise InputError(message, "feature_names")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"feature_names repeats {quoted(twice)}", "feature_names")
    return names
