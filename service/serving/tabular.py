"""Predictions as CSV or Arrow: one row for each row that was sent."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logitd.core.errors import InputError
from logitd.core.model.predict import Prediction
from logitd.core.thresholds.bands import LABELS
from logitd.exports.prediction_table import prediction_table
from logitd.readers.cells import is_text
from logitd.readers.formats import ARROW
from logitd.service.serving.reply import Answer, Reply
from logitd.service.storage.identity import Identity

# Where a spreadsheet splits at semicolons or tabs, the quotes around a cell don't hold it together.
_FORMULA_START = r'(^|[;\t\r\n])([ "]*[=+\-@])|^([\t\r])'
_PLAIN_NUMBER = r"^[+\-]?[\d.,]+([eE][+\-]?\d+)?$"
_CONVERTED = re.compile(
    r"(?i)(?=.*\d)([\d\s.,:/%$€£()+\-e]|[ap]m|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+)+"
)
# Proxies limit the size of a header.
_MOST_CAUSES, _LONGEST_NAME = 3, 60
_SHOWN_AS_TYPED = re.compile(r"-?(0|[1-9]\d{0,10})")


def _table(answer: Answer) -> pa.Table:
    return prediction_table(answer.prediction, answer.frame, answer.request.keep or ())


def inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet would run text that begins like a formula."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not is_text(column.type) and "binary" not in str(column.type):
        return column
    text = column.cast(pa.large_string())
    marked = pc.replace_substring_regex(text, _FORMULA_START, r"\1'\2\3")
    return pc.if_else(pc.match_substring_regex(text, _PLAIN_NUMBER), text, marked)


def csv_of(table: pa.Table, own: Collection[str] = ()) -> bytes:
    """`own` are the columns that hold no text of a caller's."""
    sink, names = pa.BufferOutputStream(), table.column_names
    columns = [
        each if name in own else inert(each)
        for name, each in zip(names, table.columns, strict=True)
    ]
    is_plain = all(name.isidentifier() for name in names)
    header = names if is_plain else inert(pa.chunked_array([names])).to_pylist()
    options = pyarrow.csv.WriteOptions(quoting_header="none" if is_plain else "needed")
    pyarrow.csv.write_csv(pa.table(columns, header), sink, options)
    return bytes(sink.getvalue().to_pybytes())


def csv_for_spreadsheets(records: list[dict[str, Any]]) -> bytes:
    """Excel takes a file for UTF-8 only by its byte-order mark."""
    rows = [{name: _unconverted(cell) for name, cell in each.items()} for each in records]
    return codecs.BOM_UTF8 + csv_of(pa.Table.from_pylist(rows))


def _unconverted(cell: object) -> object:
    """A spreadsheet would make a date of `1-5`, and a number of `007`."""
    is_at_risk = isinstance(cell, str) and _CONVERTED.fullmatch(cell)
    return f"'{cell}" if is_at_risk and not _SHOWN_AS_TYPED.fullmatch(str(cell)) else cell


def _headers(identity: Identity) -> dict[str, str]:
    fields = {"id": identity.model_id, "name": identity.name, "version": identity.version}
    return {f"x-model-{key}": str(value) for key, value in fields.items() if value is not None}


def _causes(prediction: Prediction) -> list[dict[str, Any]]:
    """How many rows are unscored or withheld, by column. A null stands for all others."""
    causes = []
    for kind, rows in (("unscored", prediction.unscored), ("withheld", prediction.withheld)):
        commonest = Counter(each.column for each in rows if each.column).most_common(_MOST_CAUSES)
        others = len(rows) - sum(count for _, count in commonest)
        for column, count in [*commonest, *[("", others)] * bool(others)]:
            causes.append({"kind": kind, "column": column[:_LONGEST_NAME] or None, "rows": count})
    return causes


def as_csv(answer: Answer) -> Reply:
    try:
        content = csv_of(_table(answer), own={"label"})
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise InputError("a kept column can't be written as CSV: ask for Arrow", "keep") from None
    counts = zip(LABELS, np.bincount(answer.prediction.labels, minlength=3), strict=True)
    labels = {"x-labels": ", ".join(f"{label}={count}" for label, count in counts)}
    if causes := _causes(answer.prediction):
        labels["x-undecided"] = json.dumps(causes)
    return Reply(content, "text/csv", _headers(answer.stored.identity) | labels)


def as_arrow(answer: Answer) -> Reply:
    heading = {"logitd": orjson.dumps(answer.heading(), vars)}
    sink, table = pa.BufferOutputStream(), _table(answer).replace_schema_metadata(heading)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Reply(sink.getvalue().to_pybytes(), ARROW, _headers(answer.stored.identity))
