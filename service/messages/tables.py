"""The rows that a request holds, as a Frame."""

from logitd.core.errors import InputError
from logitd.core.limits import Limits
from logitd.readers.files import file_frame
from logitd.readers.frame import Buffer, Frame, Wanted
from logitd.readers.lists import json_frame, matrix_frame
from logitd.service.messages.requests import DataFields


def check_form(request: DataFields, file: Buffer | None, source: str | None = None) -> None:
    if source is not None and request.feature_names is not None:
        raise InputError("a `source` names its own columns: `features` picks them", "feature_names")
    if (request.X is None) + (request.data is None) + (file is None) + (source is None) != 3:
        raise InputError("give the rows in exactly one way: as `X`, as `data`, or as a `file`")
    if request.y is not None and request.target is not None:
        raise InputError("give `y` or `target`, not both", "target")
    if file is None:
        request.refuse_those_not_for("anything but a file")


def frame_of(
    request: DataFields, file: Buffer | None, limits: Limits, wanted: Wanted = ()
) -> Frame:
    """`wanted` are a model's inputs, for the columns of an `X` that has no names."""
    if request.X is not None:
        return matrix_frame(request.X, request.feature_names, wanted)
    if request.data is not None:
        frame = json_frame(request.data)
    else:
        assert file is not None
        frame = file_frame(file, request, limits, wanted)
    if request.feature_names is not None and not frame.is_matrix:
        raise InputError(
            "`feature_names` names the columns of `X`; `features` picks a table's", "feature_names"
        )
    return frame
