"""A file's format is told by its first bytes, not by its name."""

import re
from typing import Literal

from logitd.core.errors import InputError
from logitd.readers.frame import Buffer

#: An xlsx workbook is a zip too.
Format = Literal["parquet", "arrow_stream", "arrow_file", "zip", "gzip", "xls", "text"]
_STARTS: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"\xff\xff\xff\xff": "arrow_stream",
    b"ARROW1": "arrow_file",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b\x08": "gzip",
    b"\xd0\xcf\x11\xe0": "xls",
}
_SAVE = "save it as CSV or Parquet, such as by"
_UNPACK = "unpack it, or pack the table with zip or gzip"
#: For each format that is not read: how it begins, and the way out.
_FOREIGN = {
    "a Stata file": (rb"<stata_dta>|[f-s][\x01\x02]\x01\0", f"{_SAVE} pandas.read_stata"),
    "an SPSS file": (rb"\$FL[23]@\(#\)|.{40,400}SPSS PORT", f"{_SAVE} pandas.read_spss"),
    "a SAS file": (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", f"{_SAVE} pandas.read_sas"),
    "an ARFF file": (rb"(?i:(\s|%[^\n]*+)*+@relation\s)", f"{_SAVE} scipy.io.arff.loadarff"),
    "an R data file": (rb"RDX[23]\n|X\n\0\0\0[\x02\x03]", f"{_SAVE} write.csv"),
    "an SQLite database": (rb"SQLite format 3\0", f"{_SAVE} pandas.read_sql"),
    "a tar archive": (rb".{257}ustar[\0 ]", _UNPACK),
    "packed with bzip2": (rb"BZh\d1AY", _UNPACK),
    "packed with xz": (rb"\xfd7zXZ", _UNPACK),
    "packed with Zstandard": (rb"\x28\xb5\x2f\xfd", _UNPACK),
    "packed with 7-Zip": (rb"7z\xbc\xaf", _UNPACK),
}
#: The media type of an Arrow stream.
ARROW = "application/vnd.apache.arrow.stream"


def format_of(file: Buffer) -> Format:
    start = bytes(file[:6])
    return _STARTS.get(start[:4]) or _STARTS.get(start) or _STARTS.get(start[:3], "text")


def refuse_foreign(file: Buffer) -> None:
    start = bytes(file[: 2**16])
    for name, (pattern, way_out) in _FOREIGN.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"this is {name}, which is not read: {way_out}", "file")
