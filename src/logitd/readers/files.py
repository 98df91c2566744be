"""A file as a Frame."""

from logitd.core.limits import Limits
from logitd.readers.archives import is_archive, unpacked
from logitd.readers.columnar import arrow_frame, read_arrow, read_parquet
from logitd.readers.formats import format_of, refuse_foreign
from logitd.readers.frame import Buffer, Frame, Wanted
from logitd.readers.options import TableOptions

_TEXT_FIELDS = {"separator", "encoding"}
_SHEET_FIELDS = {"header", "header_row", "skip_rows"}


def file_frame(file: Buffer, options: TableOptions, limits: Limits, wanted: Wanted = ()) -> Frame:
    """`wanted` are the columns that a model needs."""
    if is_archive(file):
        file, options = unpacked(file, options, limits)
    form = format_of(file)
    if form == "parquet":
        options.refuse_those_not_for("Parquet")
        return read_parquet(file, limits)
    if form in ("arrow_stream", "arrow_file"):
        options.refuse_those_not_for("Arrow")
        return arrow_frame(read_arrow(file, limits), options.feature_names, wanted)
    if wanted and options.target is None:
        # A sheet's header is the row that has the target. Any other known name does as well.
        options = options.updated(target=wanted[0][0])
    if form in ("zip", "xls"):
        from logitd.readers.workbook import read_workbook

        options.refuse_those_not_for("a workbook", allowed=_SHEET_FIELDS | {"sheet"})
        return read_workbook(file, options, limits)
    from logitd.readers.delimited import read_delimited

    refuse_foreign(file)
    options.refuse_those_not_for("a text file", allowed=_SHEET_FIELDS | _TEXT_FIELDS)
    return read_delimited(file, options, limits)
