"""Any form of table as a Frame. A file's format is told by its first bytes, not by its name."""

from itertools import chain

import pyarrow as pa

from core.arrays import Floats
from service.payload import Buffer
from service.readers.columnar import ARROW_FILE, read_arrow, read_parquet
from service.readers.frame import Frame, RawColumn, from_values
from service.requests import Columns, DataFields, Records
from service.settings import Settings

_TEXT_FIELDS = {"separator", "encoding"}
_SHEET_FIELDS = {"header", "header_row", "skip_rows"}


def file_frame(file: Buffer, fields: DataFields, settings: Settings) -> Frame:
    start = bytes(file[:8])
    if start.startswith(b"PAR1"):
        fields.refuse_those_not_for("Parquet")
        return read_parquet(file, settings)
    if start.startswith((b"\xff\xff\xff\xff", ARROW_FILE)):
        fields.refuse_those_not_for("Arrow")
        return read_arrow(file, settings)
    if start.startswith(b"PK\x03\x04"):
        from service.readers.workbook import read_workbook

        fields.refuse_those_not_for("a workbook", allowed=_SHEET_FIELDS | {"sheet"})
        return read_workbook(file, fields, settings)
    from service.readers.delimited import read_delimited

    fields.refuse_those_not_for("a text file", allowed=_SHEET_FIELDS | _TEXT_FIELDS)
    return read_delimited(file, fields, settings.limits)


def json_frame(data: Records | Columns) -> Frame:
    if isinstance(data, dict):
        names, columns = list(data), list(data.values())
        return Frame(
            names, len(columns[0]), lambda i: from_values(names[i], columns[i], typed=True)
        )
    names = list(dict.fromkeys(chain.from_iterable(data)))

    def load(position: int) -> RawColumn:
        name = names[position]
        return from_values(name, [record.get(name) for record in data], typed=True)

    return Frame(names, len(data), load)


def matrix_frame(matrix: Floats, names: list[str]) -> Frame:
    return Frame(names, len(matrix), lambda i: RawColumn(pa.chunked_array([matrix[:, i]])))
