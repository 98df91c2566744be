"""The one table in a zip or a gzip file."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from logitd.core.data.spelling import folded
from logitd.core.errors import InputError, TooLargeError, listed, quoted
from logitd.core.limits import Limits
from logitd.readers.formats import format_of
from logitd.readers.frame import Buffer
from logitd.readers.options import TableOptions

_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^./])|/$")
_NOTES = re.compile(r"(?i)(^|/)(read.?me|licen[cs]e|index$)[^/]*$|\.(md|pdf|docx?|html?|names)$")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        message = f"the zip, gzip or xlsx file is damaged or locked: {quoted(str(error))}"
        raise InputError(message, "file") from None


def is_archive(file: Buffer) -> bool:
    if (form := format_of(file)) != "zip":
        return form == "gzip"
    with _damage_named():
        return _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(file)).namelist())


def unpacked(file: Buffer, options: TableOptions, limits: Limits) -> tuple[bytes, TableOptions]:
    """The table's own file, and the options that are left for it."""
    with _damage_named():
        if format_of(file) == "gzip":
            content = _read_within(gzip.GzipFile(fileobj=io.BytesIO(file)), limits)
        else:
            archive = zipfile.ZipFile(io.BytesIO(file))
            member, options = _choose(archive, options)
            content = _read_within(archive.open(member), limits)
    if is_archive(content):
        raise InputError("the archive holds another archive: unpack that one", "file")
    return content, options


def _read_within(stream: io.Reader[bytes], limits: Limits) -> bytes:
    """A stated size may be false, so it is the bytes that are counted."""
    sink = io.BytesIO()
    while piece := stream.read(2**20):
        sink.write(piece)
        if sink.tell() > limits.max_body_bytes:
            limit = f"{limits.max_body_bytes:,} bytes (max_body_bytes)"
            raise TooLargeError(f"the file unpacks to over {limit}", "file")
    return sink.getvalue()


def _choose(archive: zipfile.ZipFile, options: TableOptions) -> tuple[str, TableOptions]:
    """`sheet` names one of several tables. If there is just one, it is left for a workbook."""
    files = [name for name in archive.namelist() if not _HIDDEN.search(name)]
    for name in files if options.sheet else ():
        if folded(options.sheet or "") in (folded(name), folded(name.rpartition("/")[2])):
            return name, options.updated(sheet=None)
    tables = [name for name in files if not _NOTES.search(name)] or files
    if len(tables) != 1:
        message = f"say in `sheet` which file of the zip to read; it has {listed(tables) or 'none'}"
        raise InputError(message, "sheet", choices=tables)
    return tables[0], options
