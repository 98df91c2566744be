"""Parquet and Arrow. Their sizes are read from their metadata, before anything is unpacked."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa

from logitd.core.arrays import Floats
from logitd.core.errors import InputError, TooLargeError, quoted
from logitd.core.limits import Limits
from logitd.readers.frame import Buffer, Frame, RawColumn

ARROW_FILE = b"ARROW1"


@contextmanager
def damage_named(what: str, *loc: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, struct.error) as error:
        raise InputError(f"{what} is damaged or unreadable: {quoted(str(error))}", *loc) from None


def declared(values: pa.ChunkedArray, kind: pa.DataType) -> RawColumn:
    return RawColumn(values, "category" if pa.types.is_dictionary(kind) else "text")


def data_columns(schema: pa.Schema) -> list[int]:
    """All but the row index that pandas saves."""
    return [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]


def _check_size(rows: int, columns: int, unpacked: int, limits: Limits) -> None:
    limits.check_table(rows, columns)
    if unpacked > (limit := max(limits.max_body_bytes, 8 * limits.max_cells)):
        raise TooLargeError(
            f"the file unpacks to {unpacked:,} bytes, past the limit of {limit:,}", "file"
        )


def read_parquet(file: Buffer, limits: Limits) -> Frame:
    import pyarrow.parquet as pq

    with damage_named("the Parquet file", "file"):
        described = pq.ParquetFile(pa.BufferReader(file))
        schema, metadata = described.schema_arrow, described.metadata
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        rows, unpacked = sum(g.num_rows for g in groups), sum(g.total_byte_size for g in groups)
        _check_size(rows, metadata.num_columns, unpacked, limits)
        # Text stays a dictionary: written out, one long value in every row could fill memory.
        reader = pq.ParquetFile(pa.BufferReader(file), read_dictionary=range(metadata.num_columns))
        kept = data_columns(schema)

    def load(position: int) -> RawColumn:
        field = schema.field(kept[position])
        with damage_named("the Parquet file", "file"):
            values = reader.read([field.name]).column(0)
            values.validate(full=True)
            return declared(values, field.type)

    return Frame([schema.names[i] for i in kept], rows, load)


def read_arrow(file: Buffer, limits: Limits) -> Frame:
    stream = pa.py_buffer(file)
    is_file = bytes(file[:6]) == ARROW_FILE
    with damage_named("the Arrow data", "file"):
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream)
        rows, unpacked = _arrow_size(file)
        _check_size(rows, len(reader.schema), unpacked, limits)
        table = reader.read_all()
        # Arrow trusts its offsets and indices, and these came from outside.
        table.validate(full=True)
        kept = data_columns(table.schema)
        names = table.schema.names
    return Frame(
        [names[i] for i in kept],
        table.num_rows,
        lambda position: declared(column := table.column(kept[position]), column.type),
        typed_numbers=lambda positions: _as_matrix(table.select([kept[i] for i in positions])),
    )


def _as_matrix(table: pa.Table) -> Floats | None:
    with suppress(ValueError, pa.ArrowTypeError):
        (batch,) = table.to_batches()
        return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy(), float)
    return None


def arrow_rows_if_plain(file: Buffer) -> float:
    """The rows in uncompressed Arrow data. Infinite for anything else, whose cost is unknown."""
    with suppress(InputError), damage_named("the Arrow data"):
        rows, unpacked = _arrow_size(file)
        return rows if unpacked <= len(file) else math.inf
    return math.inf


def _arrow_size(file: Buffer) -> tuple[int, int]:
    """The rows in Arrow data, and its bytes once unpacked. pyarrow tells neither in advance."""
    stream = pa.py_buffer(file)
    if bytes(file[:6]) == ARROW_FILE:
        stream = stream.slice(max(bytes(file[:128]).find(b"\xff" * 4), 0))
    rows = unpacked = 0
    for message in pa.ipc.MessageReader.open_stream(stream):
        if message.type not in ("record batch", "dictionary"):
            continue
        header = _Flatbuffer(message.metadata.to_pybytes())
        batch = header.follow(header.field(header.follow(0), 2))
        if message.type == "dictionary":
            batch = header.follow(header.field(batch, 1))
        elif length := header.field(batch, 0):
            rows += abs(header.read("<q", length))
        unpacked += (
            header.unpacked(batch, message.body) if header.field(batch, 3) else message.body.size
        )
    return rows, unpacked


class _Flatbuffer:
    """Just enough to read an Arrow message's header. Field numbers are from Arrow's Message.fbs."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self, layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, self._data, at)[0])

    def follow(self, at: int) -> int:
        return at + self.read("<I", at)

    def field(self, table: int, number: int) -> int:
        """Where a field's value is, or 0 if it is absent."""
        fields, slot = table - self.read("<i", table), 4 + 2 * number
        offset = self.read("<H", fields + slot) if slot < self.read("<H", fields) else 0
        return table + offset if offset else 0

    def unpacked(self, batch: int, body: pa.Buffer) -> int:
        """Each compressed buffer begins with its full length."""
        buffers = self.follow(self.field(batch, 2))
        places = range(buffers + 4, buffers + 4 + 16 * self.read("<I", buffers), 16)
        starts = [self.read("<q", at) for at in places if self.read("<q", at + 8) >= 8]
        return sum(max(struct.unpack_from("<q", body, start)[0], 0) for start in starts)
