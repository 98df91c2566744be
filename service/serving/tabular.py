"""Predictions as CSV or Arrow: one row for each row that was sent."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.csv

from logitd.core.model.predict import Prediction
from logitd.core.schema import Notice
from logitd.core.thresholds.bands import LABELS
from logitd.service.messages.payload import ARROW
from logitd.service.messages.requests import PredictRequest
from logitd.service.serving.reply import Reply
from logitd.service.storage.models import StoredModel

_LABELS = pa.array(LABELS)
# Where a spreadsheet splits at semicolons or tabs, the quotes around a cell don't hold it together.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])|^(?=[\t\r])')


def _table(prediction: Prediction, text: Callable[[str], str]) -> pa.Table:
    rows = len(prediction.labels)
    columns = {
        "probability": pa.array(prediction.probabilities, from_pandas=True),
        "label": _LABELS.take(prediction.labels),
    }
    if prediction.intervals is not None:
        columns["low"], columns["high"] = (
            pa.array(end, from_pandas=True) for end in prediction.intervals.T
        )
    reasons = prediction.reasons or []
    for rank in range(max((len(each or []) for each in reasons), default=0)):
        names = [text(each[rank]["feature"]) if each else None for each in reasons]
        columns[f"reason_{rank + 1}"] = pa.array(names, pa.string())
        columns[f"contribution_{rank + 1}"] = pa.array(
            [each and each[rank]["contribution"] for each in reasons]
        )
    for name, found in (("unscored", prediction.unscored), ("withheld", prediction.withheld)):
        why = {each.row: text(each.text()) for each in found}
        columns[name] = (
            pa.array(map(why.get, range(rows)), pa.string()) if why else pa.nulls(rows, pa.string())
        )
    return pa.table(columns)


def _inert(text: str) -> str:
    """A spreadsheet would run text that begins like a formula."""
    return _FORMULA_START.sub("'", text)


def _reply(sink: pa.BufferOutputStream, media_type: str, stored: StoredModel) -> Reply:
    return Reply(
        sink.getvalue().to_pybytes(), media_type, {"x-model-id": str(stored.identity.model_id)}
    )


def as_csv(
    _: PredictRequest, stored: StoredModel, prediction: Prediction, __: list[Notice]
) -> Reply:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        _table(prediction, _inert), sink, pyarrow.csv.WriteOptions(quoting_header="none")
    )
    return _reply(sink, "text/csv", stored)


def as_arrow(
    _: PredictRequest, stored: StoredModel, prediction: Prediction, __: list[Notice]
) -> Reply:
    sink, table = pa.BufferOutputStream(), _table(prediction, str)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return _reply(sink, ARROW, stored)
