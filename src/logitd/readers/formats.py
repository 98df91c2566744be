"""A file's format is told by its first bytes, not by its name."""

from typing import Literal

from logitd.readers.frame import Buffer

Format = Literal["parquet", "arrow_stream", "arrow_file", "workbook", "text"]
_STARTS: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"\xff\xff\xff\xff": "arrow_stream",
    b"ARROW1": "arrow_file",
    b"PK\x03\x04": "workbook",
}


def format_of(file: Buffer) -> Format:
    return _STARTS.get(bytes(file[:4])) or _STARTS.get(bytes(file[:6]), "text")


#: The media type of an Arrow stream.
ARROW = "application/vnd.apache.arrow.stream"
