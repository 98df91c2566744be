"""Callers' frames and arrays as Arrow, and results as what the caller works with."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from importlib.util import find_spec
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from logitd.core.arrays import Array
from logitd.core.data.roles import ROLES
from logitd.core.data.spelling import folded, level_of
from logitd.exports.scorecard import Scorecard, scorecard_rows
from logitd.library.errors import RefusedError
from logitd.readers.columnar import MATRIX, SPARSE_WIDTH

#: A frame of pandas or polars, an Arrow table, a matrix, a list of records or a dict of columns.
Data = Any


def _is_from(library: str, kind: str, value: object) -> bool:
    """A library that has not been loaded can't have made `value`, so none is ever loaded here."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind, ()))


def _is_records(rows: Data) -> bool:
    return isinstance(rows, list) and bool(rows) and isinstance(rows[0], Mapping)


def is_sparse(rows: Data) -> bool:
    return hasattr(rows, "tocsr")


def _sparse_table(matrix: Any) -> pa.Table:
    """One column of objects, whose keys are the places of the matrix's columns."""
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise RefusedError("a sparse X needs 2 dimensions, and real numbers")
    if not (rows := matrix.tocsr()).has_canonical_format:
        (rows := rows.copy()).sum_duplicates()
    if np.isnan(rows.data).any():
        raise RefusedError("a sparse X can't hold NaN: fill it, or send a dense one")
    cells = pa.MapArray.from_arrays(
        rows.indptr.astype(np.int32), rows.indices, rows.data.astype(float)
    )
    field = pa.field(MATRIX, cells.type, metadata={SPARSE_WIDTH: str(rows.shape[1])})
    return pa.table([cells], schema=pa.schema([field]))


def has_names(rows: Data) -> bool:
    is_structured = isinstance(rows, np.ndarray) and rows.dtype.names is not None
    return (
        hasattr(rows, "__arrow_c_stream__")
        or hasattr(rows, "columns")
        or is_structured
        or isinstance(rows, Mapping)
        or _is_records(rows)
    )


def as_table(rows: Data, names: Sequence[str] | None = None) -> pa.Table:
    """`names` are for an array that holds text, which is sent column by column."""
    if is_sparse(rows):
        return _sparse_table(rows)
    if not has_names(rows):
        return _matrix_table(as_matrix(rows), names)
    if _is_from("pandas", "DataFrame", rows):
        return _table(rows.items())
    if _is_from("polars", "DataFrame", rows):
        return rows.to_arrow()
    if hasattr(rows, "__arrow_c_stream__"):
        return pa.table(rows)
    if isinstance(rows, Mapping):
        return _table(rows.items())
    if _is_records(rows):
        if any(record.keys() != rows[0].keys() for record in rows):
            raise RefusedError(
                "the records differ in their keys: give each one all, with None for a gap"
            )
        return _table((name, [record[name] for record in rows]) for name in rows[0])
    if not isinstance(rows, np.ndarray):
        raise RefusedError(f"a {type(rows).__name__} holds no rows yet: collect it first")
    return _table((name, rows[name]) for name in rows.dtype.names or ())


def as_matrix(rows: Data) -> Array:
    matrix = np.asarray(rows) if not isinstance(rows, list) else np.array(rows, object)
    if matrix.dtype.kind == "c":
        raise RefusedError("Complex data not supported")
    if matrix.ndim != 2:
        raise RefusedError(
            f"X has {matrix.ndim} dimensions, and needs 2. Reshape your data: one row for each case"
        )
    if not matrix.shape[1]:
        raise RefusedError(
            f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    is_text = matrix.dtype.kind in "SUT" or (
        matrix.dtype == object and str in set(map(type, matrix.flat))
    )
    return matrix if is_text else np.ascontiguousarray(matrix, float)


def _matrix_table(matrix: Array, names: Sequence[str] | None) -> pa.Table:
    width = matrix.shape[1]
    if matrix.dtype != float:
        return _table(zip(names or [f"x{at + 1}" for at in range(width)], matrix.T, strict=True))
    return pa.table({MATRIX: pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), width)})


def _table(columns: Iterable[tuple[object, object]]) -> pa.Table:
    named = [(str(name), as_column(values)) for name, values in columns]
    if len({len(values) for _, values in named}) > 1:
        raise RefusedError("the columns differ in their number of rows")
    return pa.table([values for _, values in named], [name for name, _ in named])


def as_column(values: Any) -> pa.Array:
    if _is_from("polars", "Series", values):
        return values.to_arrow()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    dtype = getattr(values, "dtype", None)
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        return pa.array(np.asarray(values))  # NaN is a gap as it stands, so no pass need mark it.
    try:
        if str(dtype) in ("None", "object") and any(
            isinstance(each, dict) for each in islice(values, 100)
        ):
            # As a struct, every row would have every key.
            return pa.array(values, pa.map_(pa.string(), pa.float64()), from_pandas=True)
        column = pa.array(values, from_pandas=True)
        if str(dtype) in ("None", "object") and pa.types.is_timestamp(column.type):
            return _in_own_zones(values, column)
        return column
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        # Values of several types, which the readers judge as they would a file's text.
        return pa.array([level_of(each) for each in values], pa.string())


def _in_own_zones(values: Any, column: pa.Array) -> pa.Array:
    """Arrow gives every row the first one's zone, which would change the hour as written."""
    moments = [each if isinstance(each, datetime) and each == each else None for each in values]
    if len({str(each.tzinfo) for each in moments if each}) <= 1:
        return column
    return pa.array([each and each.isoformat() for each in moments], pa.string())


def with_role_columns(table: pa.Table, fields: dict[str, Any]) -> tuple[pa.Table, dict[str, Any]]:
    """Each role that is given as values becomes a column, which its field then names."""
    fields = {name: value for name, value in fields.items() if value is not None}
    if "y" in fields:
        if "target" in fields:
            raise RefusedError("give `y` or `target`, not both")
        fields["target"] = fields.pop("y")

    def named(option: str, values: Any) -> str:
        nonlocal table
        if isinstance(values, str):
            return values
        values = values if hasattr(values, "__len__") else np.asarray(values)
        if np.ndim(values) != 1 or len(values) != table.num_rows:
            raise RefusedError(
                f"{option} has the shape {np.shape(values)}, and the data has {table.num_rows} rows"
            )
        name = str(getattr(values, "name", None) or option)
        while folded(name) in map(folded, table.column_names):
            name += "_"
        table = table.append_column(name, as_column(values))
        return name

    for option in (role.option for role in ROLES.values() if role.option in fields):
        if fields[option] is not False:
            fields[option] = named(option, fields[option])
    if isinstance(covariance := fields.get("covariance"), Mapping) and "cluster" in covariance:
        fields["covariance"] = {**covariance, "cluster": named("cluster", covariance["cluster"])}
    return table, fields


def like(rows: Data, result: pa.Table, heading: dict[str, Any]) -> Data:
    """`result` as the same kind of thing as `rows`. pandas gets its index back, and `heading`."""
    if _is_from("pandas", "DataFrame", rows):
        frame = result.to_pandas().set_axis(rows.index)
        frame.attrs = heading
        return frame
    if _is_from("polars", "DataFrame", rows):
        return sys.modules["polars"].from_arrow(result)
    if isinstance(rows, Mapping):
        return result.to_pydict()
    if _is_records(rows):
        return result.to_pylist()
    if isinstance(rows, np.ndarray) or not (has_names(rows) or isinstance(rows, str | PathLike)):
        return np.rec.fromarrays(
            [each.to_numpy() for each in result.columns], names=result.column_names
        )
    return result


def as_frame(table: pa.Table, heading: dict[str, Any]) -> Data:
    """For a result that answers no rows of the caller's: pandas if it is installed, else Arrow."""
    if find_spec("pandas") is None:
        return table.replace_schema_metadata({"logitd": as_json(heading)})
    frame = table.to_pandas()
    frame.attrs = heading
    return frame


def scorecard_frame(card: Scorecard) -> Data:
    return as_frame(pa.Table.from_pylist(scorecard_rows(card)), card.model_dump(mode="json"))


def as_json(fields: object) -> bytes:
    """With NumPy's values, and any collection as a list."""
    return orjson.dumps(fields, list, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def as_names(columns: str | Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
