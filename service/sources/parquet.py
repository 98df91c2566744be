"""Read Parquet files a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from logitd.core.data.table import Dataset
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.core.schema import Scalar
from logitd.readers.assembly import dataset_of
from logitd.readers.cells import is_text
from logitd.readers.column_types import ColumnReader
from logitd.readers.columnar import Declarations, damage_named
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.not_features import INDEX_NAME
from logitd.readers.plan import Plan

_BATCH_CELLS = 1_400_000
_PIECE_ROWS = 250_000


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file: the unit of work of a thread or a cluster's task."""

    path: Path
    #: As the caller knows it: below the root.
    name: str
    row_groups: list[int]
    start: int


def list_pieces(root: Path, files: list[Path]) -> tuple[pa.Schema, list[Piece]]:
    """The schema has each column's type from the first file that holds a value in it, if any."""
    schema: pa.Schema | None = None
    settled: set[str] = set()
    pieces, rows = [], 0
    for path in files:
        name = str(path.relative_to(root))
        with damage_named(quoted(name), "source"), path.open("rb") as file:
            opened = pq.ParquetFile(file)
            own, metadata = opened.schema_arrow, opened.metadata
        schema, filled = (
            own if schema is None else schema,
            set(own.names) - _empty_columns(own, metadata),
        )
        for column in (filled - settled) & set(schema.names):
            schema = schema.set(schema.names.index(column), own.field(own.names.index(column)))
        settled |= filled
        differing = {column for column, _ in _kinds(own) ^ _kinds(schema)}
        if differing := differing - (set(own.names) & set(schema.names) - filled):
            first = quoted(str(files[0].relative_to(root)))
            message = (
                f"the schemas of {quoted(name)} and {first} differ in {listed(sorted(differing))}"
            )
            raise InputError(message, "source")
        piece = None
        for group in range(metadata.num_row_groups):
            if size := metadata.row_group(group).num_rows:
                if piece is None or rows - piece.start >= _PIECE_ROWS:
                    pieces.append(piece := Piece(path.resolve(), name, [], rows))
                piece.row_groups.append(group)
                rows += size
    if not pieces:
        raise InputError("the source has no rows", "source")
    assert schema is not None
    fields = (each if each.name in settled else each.with_type(pa.null()) for each in schema)
    return pa.schema(fields, schema.metadata), pieces


def _kinds(schema: pa.Schema) -> set[tuple[str, str]]:
    """Names and types. How text is stored makes no difference."""

    def kind(field: pa.Field) -> str:
        values = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        return "text" if is_text(values) else str(values)

    return {(field.name, kind(field)) for field in schema if not INDEX_NAME.fullmatch(field.name)}


def _empty_columns(schema: pa.Schema, metadata: pq.FileMetaData) -> set[str]:
    """A writer that saw no value in a column could not know its type."""
    empty = set(schema.names)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = (group.column(i) for i in range(group.num_columns) if empty)
        empty &= {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.is_stats_set and chunk.statistics.null_count == group.num_rows
        }
    return empty | {field.name for field in schema if pa.types.is_null(field.type)}


@dataclass(frozen=True)
class PieceReader:
    """Turns a piece into Datasets. It travels to a cluster's workers."""

    schema: pa.Schema
    plan: Plan
    limits: Limits
    gaps: Sequence[Scalar]

    def __call__(self, piece: Piece) -> Iterator[Dataset]:
        start = piece.start
        for frame in self.frames(piece):
            data = dataset_of(ColumnReader(frame, self.plan, self.limits, gaps=self.gaps))
            data.start, start = start, start + frame.rows
            yield from data.split()

    def frames(self, piece: Piece) -> Iterator[Frame]:
        names, declarations = self.schema.names, Declarations(self.schema)
        roles = [at for at in self.plan.roles.values() if isinstance(at, int)]
        wanted = sorted(
            {names[at] for at in [*roles, *self.plan.positions, *self.plan.costs.values()]}
        )

        def load(batch: pa.RecordBatch, position: int) -> RawColumn:
            field = self.schema.field(position)
            absent = field.name not in batch.schema.names
            if absent or batch.column(field.name).null_count == batch.num_rows:
                values = pa.nulls(batch.num_rows, field.type)
            else:
                values = batch.column(field.name)
            return declarations.column(field.name, pa.chunked_array([values]), values.type)

        with damage_named(quoted(piece.name), "source"), pa.OSFile(str(piece.path)) as file:
            opened = pq.ParquetFile(
                file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            size = max(_BATCH_CELLS // max(len(wanted), 20), 1_000)
            for batch in opened.iter_batches(size, piece.row_groups, wanted, use_threads=False):
                batch.validate(full=True)
                yield Frame(
                    names, batch.num_rows, partial(load, batch), is_index=declarations.is_index
                )
