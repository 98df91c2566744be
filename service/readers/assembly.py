"""From a Frame to a Dataset: which columns have which role, and each in its type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from core.encoding import Layout
from core.errors import InputError, Notice, listed, quoted
from core.parts import in_threads
from core.table import Coded, Column, Dataset, Table
from service.readers import roles as role_readers
from service.readers.frame import Frame, from_values
from service.readers.heading import is_empty
from service.readers.typing_rules import Typed, Typist, Want
from service.requests import TrainingFields

_READERS = {"y": role_readers.outcome, "time": role_readers.time}


@dataclass(slots=True)
class Plan:
    """Which column is what."""

    #: Name, position and type.
    features: list[tuple[str, int, Want]]
    #: By role: a position, or the values themselves.
    roles: dict[str, int | list[Any]]


def _locate(frame: Frame, roles: Mapping[str, str | list[Any]]) -> dict[str, int | list[Any]]:
    return {
        role: frame.find(given, "target" if role == "y" else role)
        if isinstance(given, str)
        else given
        for role, given in roles.items()
    }


def training_plan(frame: Frame, request: TrainingFields) -> Plan:
    roles = _locate(frame, request.roles())
    taken = {given for given in roles.values() if isinstance(given, int)}
    if request.features is None:
        excluded = {frame.find(name, "exclude") for name in request.exclude} | taken
        chosen = [frame.find(name) for i, name in enumerate(frame.names) if i not in excluded]
    else:
        chosen = [frame.find(name, "features") for name in request.features]
    outcome = roles["y"]
    if isinstance(outcome, int) and (outcome in chosen or list(roles.values()).count(outcome) > 1):
        raise InputError(f"the target {quoted(request.target)} can have no other role", "target")
    if len(set(chosen)) < len(chosen):
        raise InputError("a column is listed twice", "features")
    # A column takes the spelling that the options use for it, so that they find it.
    crossed = [name for names in request.interactions for name in names]
    mentioned = [*request.categorical, *request.reference, *request.splines, *crossed]
    spelling = {frame.find(name): name for name in mentioned if frame.has(name)}
    levels = {frame.find(name, "categorical") for name in request.categorical}
    return Plan(
        [
            (spelling.get(i, frame.names[i]), i, "levels" if i in levels else "infer")
            for i in chosen
        ],
        roles,
    )


def scoring_plan(frame: Frame, layout: Layout, roles: Mapping[str, str | list[Any]]) -> Plan:
    if absent := [name for name in layout.names if not frame.has(name)]:
        message = f"the model needs {listed(absent)}; the columns are {listed(frame.names, 30)}"
        raise InputError(message + frame.way_out, "data")
    levels = {category.name for category in layout.categories}
    return Plan(
        [
            (name, frame.find(name), "levels" if name in levels else "score")
            for name in layout.names
        ],
        _locate(frame, roles),
    )


def assemble(frame: Frame, plan: Plan, typist: Typist, drop_empty: bool = False) -> Dataset:
    """`drop_empty` leaves out the features that have no value at all."""
    features = [(name, frame.load(position), want) for name, position, want in plan.features]
    if drop_empty and (empty := [name for name, raw, _ in features if is_empty(raw.values)]):
        frame.notices.append(
            Notice(code="empty_columns", message=f"left out as empty: {listed(empty)}")
        )
        features = [each for each in features if each[0] not in empty]
    if not features:
        raise InputError("no column is left to be a feature", "features")
    given = {
        role: (frame.names[at], frame.load(at))
        if isinstance(at, int)
        else (role, from_values(role, at, True))
        for role, at in plan.roles.items()
    }
    numeric = [role for role in given if role in ("weights", "offset")]
    typed = typist.type_all([*features, *((*given[role], "number") for role in numeric)])
    roles: dict[str, Column] = {
        role: _READERS.get(role, role_readers.key)(*column)
        for role, column in given.items()
        if role not in numeric
    }
    if numeric:
        roles |= zip(numeric, _stacked(typed[len(features) :], frame.rows), strict=True)
    return Dataset(
        _table([name for name, _, _ in features], typed[: len(features)], frame.rows), roles
    )


def _table(names: list[str], columns: list[Typed], rows: int) -> Table:
    texts = {
        name: each for name, each in zip(names, columns, strict=True) if isinstance(each, Coded)
    }
    return Table(
        names,
        _stacked([each for each in columns if not isinstance(each, Coded)], rows).T,
        np.array([each.codes for each in texts.values()], np.intp).reshape(len(texts), rows),
        {name: [str(level) for level in each.levels] for name, each in texts.items()},
    )


def _stacked(columns: list[Typed], rows: int) -> Any:
    """One row for each column."""
    result = np.empty((len(columns), rows))

    def fill(position: int) -> None:
        column, done = columns[position], 0
        assert not isinstance(column, Coded)
        if not isinstance(column, pa.ChunkedArray):
            result[position] = column
            return
        if column.type != pa.float64():
            column = column.cast(pa.float64(), safe=False)
        for chunk in column.chunks:
            result[position, done : done + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
            done += len(chunk)

    if rows > 20_000:
        in_threads(fill, range(len(columns)))
    else:
        for position in range(len(columns)):
            fill(position)
    return result
