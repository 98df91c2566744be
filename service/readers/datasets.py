"""A request's data, in whichever form it came. The table library loads only if it is needed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from core.arrays import Floats
from core.errors import InputError, Notice, listed, quoted
from core.model import Model
from core.table import Dataset, Table
from service.payload import Buffer
from service.readers.direct import direct_roles, direct_table
from service.requests import DataFields, PredictRequest, TrainingFields
from service.settings import Settings

if TYPE_CHECKING:
    from service.readers.frame import Frame


@dataclass(slots=True)
class Reading:
    data: Dataset
    notices: list[Notice] = field(default_factory=list)
    has_decimal_commas: bool = False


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


def training_data(request: TrainingFields, file: Buffer | None, settings: Settings) -> Reading:
    roles = request.roles()
    if request.X is not None and not (request.features or request.exclude or request.categorical):
        names = _matrix_names(request.X, request.feature_names)
        _check_size(len(request.X), len(names), roles, settings)
        if (columns := direct_roles(roles)) is not None:
            return Reading(Dataset(Table.of_numbers(names, request.X), columns))
    from service.readers.assembly import assemble, training_plan
    from service.readers.typing_rules import Typist

    frame = frame_of(request, file, settings)
    _check_size(frame.rows, len(frame.names), roles, settings)
    typist = Typist(settings.limits, request.decimal, frame.hints_decimal_comma)
    data = assemble(frame, training_plan(frame, request), typist, drop_empty=not request.features)
    notices = frame.notices + sorted(typist.notices, key=lambda notice: notice.message)
    return Reading(data, notices, "," in typist.proven or request.decimal == ",")


def scoring_data(
    request: PredictRequest, file: Buffer | None, model: Model, settings: Settings
) -> Reading:
    layout, roles, table = model.predictor.layout, request.roles(), None
    if request.X is not None and request.feature_names is None:
        if request.X.shape[1] != len(layout.names):
            message = f"X has {request.X.shape[1]} columns; the model's {len(layout.names)} are"
            raise InputError(f"{message} {listed(layout.names)}", "X")
        table = None if layout.categories else Table.of_numbers(layout.names, request.X)
    elif request.data is not None and (not model.needs_offset or "offset" in roles):
        table = direct_table(request.data, layout)
    if table is not None:
        _check_size(len(table), layout.head - 1 + len(layout.factors), roles, settings)
        if (columns := direct_roles(roles)) is not None:
            return Reading(Dataset(table, columns))
    from service.readers.assembly import assemble, scoring_plan
    from service.readers.typing_rules import Typist

    frame = frame_of(request, file, settings, layout.names)
    _check_size(frame.rows, layout.head - 1 + len(layout.factors), roles, settings)
    if isinstance(offset := model.options.get("offset"), str) and frame.has(offset):
        roles.setdefault("offset", offset)
    if (
        not roles
        and not layout.categories
        and (matrix := frame.matrix_of(layout.names)) is not None
    ):
        return Reading(Dataset(Table.of_numbers(layout.names, matrix)))
    typist = Typist(settings.limits, request.decimal, frame.hints_decimal_comma)
    if model.options.get("decimal") == ",":
        typist.proven.add(",")
    return Reading(assemble(frame, scoring_plan(frame, layout, roles), typist), frame.notices)


def frame_of(
    request: DataFields, file: Buffer | None, settings: Settings, names: list[str] | None = None
) -> "Frame":
    """`names` are for the columns of an `X` that has none."""
    from service.readers import files

    if request.X is not None:
        return files.matrix_frame(
            request.X, _matrix_names(request.X, request.feature_names or names)
        )
    if request.data is not None:
        return files.json_frame(request.data)
    assert file is not None
    return files.file_frame(file, request, settings)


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


def _check_size(
    rows: int, columns: int, roles: Mapping[str, str | list[Any]], settings: Settings
) -> None:
    if not rows:
        raise InputError("the data has no rows", "data")
    settings.limits.check_table(rows, columns)
    for role, values in roles.items():
        if isinstance(values, list) and len(values) != rows:
            raise InputError(f"{role} has {len(values)} values, and the data has {rows} rows", role)
