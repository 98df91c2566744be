"""Parquet and Arrow, with what their metadata says of the columns."""

import math
import struct
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats
from logitd.core.data.spelling import spelled
from logitd.core.errors import InputError, TooLargeError, quoted
from logitd.core.limits import Limits
from logitd.readers.cells import is_number, is_text
from logitd.readers.formats import format_of
from logitd.readers.frame import Buffer, Frame, RawColumn, Wanted
from logitd.readers.lists import matrix_frame

# A compressed buffer begins with its length, and the magic number of an LZ4, a Zstandard or a
# skippable frame. These lack their last four bits, which may vary.
_FRAME_MARKS = (0x184D220, 0xFD2FB52, 0x184D2A5)
_MOST_QUICK_MESSAGES = 100
#: The key of a field's metadata.
SPARSE_WIDTH = b"sparse_width"
MATRIX = "X"


@contextmanager
def damage_named(what: str, *loc: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, struct.error) as error:
        raise InputError(f"{what} is damaged or unreadable: {quoted(str(error))}", *loc) from None


class Declarations:
    """What a schema, and pandas' notes in it, say of each column."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema

    @cached_property
    def _pandas(self) -> tuple[set[str], dict[str, str]]:
        """The columns that were an index, and each column's type."""
        with suppress(AttributeError, KeyError, TypeError, ValueError, RecursionError):
            notes = self._schema.pandas_metadata
            indexes = {name for name in notes["index_columns"] if isinstance(name, str)}
            types = {
                each["field_name"]: f"{each['pandas_type']} {each['numpy_type']}"
                for each in notes["columns"]
            }
            return indexes, types
        return set(), {}

    def is_index(self, name: str) -> bool:
        return name in self._pandas[0]

    def column(self, name: str, values: pa.ChunkedArray, kind: pa.DataType) -> RawColumn:
        """`kind` is its type in the schema, which a reader may have stored otherwise."""
        column = self._declared(name, values, kind)
        column.original = lambda: values if values.type == kind else values.cast(kind)
        return column

    def _declared(self, name: str, values: pa.ChunkedArray, kind: pa.DataType) -> RawColumn:
        in_pandas = self._pandas[1].get(name, "")
        if getattr(kind, "extension_name", "") == "arrow.uuid" or kind == pa.binary(16):
            return RawColumn(_as_text(values), "id")
        if "period[" in in_pandas or "period" in getattr(kind, "extension_name", ""):
            return RawColumn(_storage(values), "time")
        if pa.types.is_float16(kind):
            values = values.cast(pa.float32())
        if not pa.types.is_dictionary(kind) and not in_pandas.startswith("categorical"):
            return RawColumn(_storage(values), "text")
        if (
            pa.types.is_dictionary(kind)
            and not is_text(kind.value_type)
            and not is_number(kind.value_type)
        ):
            values = _with_text_levels(values)
        order: list[str] = []
        if pa.types.is_dictionary(kind) and kind.ordered:
            levels = (level for chunk in values.chunks for level in chunk.dictionary.to_pylist())
            order = list(dict.fromkeys(map(spelled, levels)))
        return RawColumn(values, "category", order=order)


def _storage(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if not isinstance(values.type, pa.BaseExtensionType):
        return values
    return pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type)


def _as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """UUIDs, as they are written."""
    texts = [
        None if each is None else str(uuid.UUID(bytes=each))
        for each in _storage(values).to_pylist()
    ]
    return pa.chunked_array([texts], pa.string())


def _with_text_levels(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Such as the intervals of pandas' cut."""

    def text(level: object) -> str:
        return (
            " to ".join(map(str, level.values()))
            if isinstance(level, dict)
            else spelled(str(level))
        )

    chunks = [
        pa.DictionaryArray.from_arrays(
            chunk.indices,
            pa.array(
                map(text, _storage(pa.chunked_array([chunk.dictionary])).to_pylist()), pa.string()
            ),
        )
        for chunk in values.chunks
    ]
    return pa.chunked_array(chunks) if chunks else values


def _check_size(rows: int, columns: int, unpacked: int, limits: Limits) -> None:
    limits.check_table(rows, columns)
    if unpacked > (limit := max(limits.max_body_bytes, 8 * limits.max_cells)):
        raise TooLargeError(f"the file unpacks to over {limit:,} bytes, which is the limit", "file")


def read_parquet(file: Buffer, limits: Limits) -> Frame:
    """Its size is read from its metadata, before anything is unpacked."""
    import pyarrow.parquet as pq

    with damage_named("the Parquet file", "file"):
        described = pq.ParquetFile(pa.BufferReader(file))
        schema, metadata = described.schema_arrow, described.metadata
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        rows, unpacked = sum(g.num_rows for g in groups), sum(g.total_byte_size for g in groups)
        _check_size(rows, metadata.num_columns, unpacked, limits)
        # Text stays a dictionary: written out, one long value in every row could fill memory.
        reader = pq.ParquetFile(
            pa.BufferReader(file),
            read_dictionary=range(metadata.num_columns),
            page_checksum_verification=True,
        )
        names, declarations = schema.names, Declarations(schema)

    def load(position: int) -> RawColumn:
        field = schema.field(position)
        with damage_named("the Parquet file", "file"):
            values = reader.read([field.name], use_pandas_metadata=False).column(
                names[:position].count(field.name)
            )
            values.validate(full=True)
            return declarations.column(field.name, values, field.type)

    return Frame(names, rows, load, is_index=declarations.is_index).without_repeats()


def read_arrow(file: Buffer, limits: Limits) -> pa.Table:
    """Its size is checked after each batch. A worker's memory is watched while one is unpacked."""
    with damage_named("the Arrow data", "file"):
        schema, batches = _batches(file)
        kept, rows, unpacked = [], 0, 0
        for batch in batches:
            kept.append(batch)
            rows, unpacked = rows + batch.num_rows, unpacked + batch.get_total_buffer_size()
            _check_size(rows, len(schema), unpacked, limits)
            # Arrow trusts its offsets and indices, and these came from outside.
            batch.validate(full=True)
        if width := _matrix_width(schema):
            _check_size(rows, width, unpacked, limits)
        return pa.Table.from_batches(kept, schema)


def _matrix_width(schema: pa.Schema) -> int:
    """A first column `X`, of lists of numbers of one length, is a matrix."""
    first = schema.field(0) if len(schema) else None
    if first is None or first.name != MATRIX or not pa.types.is_fixed_size_list(first.type):
        return 0
    return int(first.type.list_size) if is_number(first.type.value_type) else 0


def arrow_frame(table: pa.Table, given: list[str] | None, wanted: Wanted) -> Frame:
    """`given` and `wanted` name a matrix's columns, as for `matrix_frame`."""
    with damage_named("the Arrow data", "file"):
        if not (width := _matrix_width(table.schema)):
            return _table_frame(table)
        if table.column(0).null_count:
            raise InputError("a row of X is null: give its cells as nulls instead", "X")
        cells = [
            np.asarray(chunk.flatten().cast(pa.float64(), safe=False))
            for chunk in table.column(0).chunks
        ]
        matrix = cells[0] if len(cells) == 1 else np.concatenate([*cells, []])
        return matrix_frame(matrix.reshape(-1, width), given, wanted).beside(
            _table_frame(table.remove_column(0))
        )


def _table_frame(table: pa.Table) -> Frame:
    schema = table.schema
    names, declarations = schema.names, Declarations(schema)

    def load(position: int) -> RawColumn:
        with damage_named("the Arrow data", "file"):
            found = declarations.column(
                names[position], column := table.column(position), column.type
            )
            found.width = int((schema.field(position).metadata or {}).get(SPARSE_WIDTH, 0))
            return found

    def typed_numbers(positions: Sequence[int]) -> Floats | None:
        with suppress(ValueError, pa.ArrowException):
            chosen = table if positions == range(len(names)) else table.select(list(positions))
            (batch,) = chosen.to_batches()
            if not any(map(pa.types.is_float16, batch.schema.types)):
                return np.asarray(
                    batch.to_tensor(null_to_nan=True, row_major=False).to_numpy(), float
                )
        return None

    return Frame(
        names, table.num_rows, load, typed_numbers=typed_numbers, is_index=declarations.is_index
    ).without_repeats()


def _batches(file: Buffer) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if format_of(file) != "arrow_file":
        stream = pa.ipc.open_stream(pa.py_buffer(file))
        return stream.schema, stream
    opened = pa.ipc.open_file(pa.py_buffer(file))
    return opened.schema, map(opened.get_batch, range(opened.num_record_batches))


def arrow_rows_if_plain(file: Buffer) -> float:
    """The rows in an uncompressed Arrow stream. Infinite for all else, whose cost is unknown."""
    if format_of(file) == "arrow_stream":
        with suppress(InputError), damage_named("the Arrow data"):
            messages = pa.ipc.MessageReader.open_stream(pa.py_buffer(file))
            bodies = [each.body for each in islice(messages, _MOST_QUICK_MESSAGES)]
            if len(bodies) < _MOST_QUICK_MESSAGES and not any(map(_may_be_compressed, bodies)):
                return int(sum(batch.num_rows for batch in _batches(file)[1]))
    return math.inf


def _may_be_compressed(body: pa.Buffer | None) -> bool:
    if not body:
        return False
    # Arrow reads only buffers that start on a multiple of 8 bytes.
    starts = np.frombuffer(body, "<u4", body.size // 4)[::2] >> 4
    return any((starts == mark).any() for mark in _FRAME_MARKS)
