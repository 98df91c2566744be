"""Find Parquet files below the data root, and read them a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.parquet as pq

from logitd.core.data.table import Dataset
from logitd.core.errors import InputError, listed, quoted
from logitd.core.limits import Limits
from logitd.readers.assembly import Assembler
from logitd.readers.cells import is_text
from logitd.readers.columnar import damage_named, data_columns
from logitd.readers.frame import Frame, RawColumn
from logitd.readers.plan import Plan

_BATCH_CELLS = 1_400_000
_PIECE_ROWS = 250_000


def find_files(root: Path, source: str) -> list[Path]:
    """The files that a path, folder or glob names. Links are followed only within the root."""
    outside = InputError("`source` must stay below the data root, links included", "source")
    pattern = PurePath(source)
    if pattern.is_absolute() or ".." in pattern.parts or "\0" in source:
        raise outside
    try:
        matches = [root / pattern] if (root / pattern).exists() else list(root.glob(source))
        if not all(path.resolve().is_relative_to(root) for path in [root / pattern, *matches]):
            raise outside
        files = {file for path in matches for file in _parquet_in(path)}
        if not all(file.resolve().is_relative_to(root) for file in files):
            raise outside
    except (OSError, ValueError, RuntimeError):
        files = set()
    if not files:
        raise InputError(f"no Parquet file below the data root matches {quoted(source)}", "source")
    return sorted(files)


def _parquet_in(path: Path) -> list[Path]:
    """Writers keep their own records under names that begin with a dot or an underscore."""
    if not path.is_dir():
        return [path] if path.is_file() and path.name[0] not in "._" else []
    found = (file for file in path.rglob("*.parquet") if file.is_file())
    return [
        file for file in found if all(part[0] not in "._" for part in file.relative_to(path).parts)
    ]


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file: the unit of work of a thread or a cluster's task."""

    path: Path
    #: As the caller knows it: below the root.
    name: str
    row_groups: list[int]
    start: int


def list_pieces(root: Path, files: list[Path]) -> tuple[pa.Schema, list[Piece]]:
    schema: pa.Schema | None = None
    pieces, rows = [], 0
    for path in files:
        name = str(path.relative_to(root))
        with damage_named(quoted(name), "source"), path.open("rb") as file:
            opened = pq.ParquetFile(file)
            own, metadata = opened.schema_arrow, opened.metadata
        schema = own if schema is None else schema
        if differing := {column for column, _ in _kinds(own) ^ _kinds(schema)}:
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
    return schema, pieces


def _kinds(schema: pa.Schema) -> set[tuple[str, str]]:
    """Names and types. How text is stored makes no difference."""

    def kind(field: pa.Field) -> str:
        values = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        return "text" if is_text(values) else str(values)

    return {(schema.field(i).name, kind(schema.field(i))) for i in data_columns(schema)}


@dataclass(frozen=True)
class PieceReader:
    """Turns a piece into Datasets. It travels to a cluster's workers."""

    names: list[str]
    plan: Plan
    limits: Limits

    def __call__(self, piece: Piece) -> Iterator[Dataset]:
        roles = [at for at in self.plan.roles.values() if isinstance(at, int)]
        wanted = sorted({self.names[at] for at in [*roles, *self.plan.positions]})
        start = piece.start
        with damage_named(quoted(piece.name), "source"), pa.OSFile(str(piece.path)) as file:
            opened = pq.ParquetFile(
                file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            size = max(_BATCH_CELLS // max(len(wanted), 20), 1_000)
            for batch in opened.iter_batches(size, piece.row_groups, wanted, use_threads=False):
                batch.validate(full=True)
                data = Assembler(self._frame(batch), self.limits).dataset(self.plan)
                data.start, start = start, start + batch.num_rows
                yield from data.split()

    def _frame(self, batch: pa.RecordBatch) -> Frame:
        # No batch sees a whole column, so text is a category here and is never read as numbers.
        def load(position: int) -> RawColumn:
            return RawColumn(pa.chunked_array([batch.column(self.names[position])]), "category")

        return Frame(self.names, batch.num_rows, load)
