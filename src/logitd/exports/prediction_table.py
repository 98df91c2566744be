"""A prediction as columns, with one row for each row that was scored."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitd.core.arrays import Array, Mask
from logitd.core.errors import InputError, quoted
from logitd.core.model.predict import Prediction
from logitd.core.thresholds.bands import LABELS
from logitd.readers.frame import Frame


def prediction_table(prediction: Prediction, frame: Frame, keep: Sequence[str]) -> pa.Table:
    """It begins with the columns of `frame` that `keep` names."""
    results = _results(prediction)
    kept = {name: frame.load(frame.find(name, "keep")).as_sent() for name in dict.fromkeys(keep)}
    if taken := kept.keys() & results.keys():
        raise InputError(
            f"the reply has a column {quoted(min(taken))} of its own: rename yours", "keep"
        )
    return pa.table(kept | results)


def _results(prediction: Prediction) -> dict[str, pa.Array]:
    rows = len(prediction.labels)
    columns = {
        "probability": pa.array(prediction.probabilities, from_pandas=True),
        "label": pa.array(LABELS).take(prediction.labels),
    }
    if prediction.audited is not None:
        columns["audited"] = pa.array(prediction.audited)
    if prediction.intervals is not None:
        columns["low"], columns["high"] = (
            pa.array(end, from_pandas=True) for end in prediction.intervals.T
        )
    if reasons := prediction.reasons:
        for rank in range(reasons.features.shape[1]):
            absent = reasons.counts <= rank
            columns[f"reason_{rank + 1}"] = pa.array(reasons.features[:, rank], pa.string(), absent)
            columns[f"contribution_{rank + 1}"] = pa.array(
                reasons.contributions[:, rank], mask=absent
            )
            columns[f"value_{rank + 1}"] = _as_text(reasons.values[:, rank], absent)
            if reasons.words is not None:
                listed = (
                    own and " ".join(each["word"] for each in own) for own in reasons.words[:, rank]
                )
                texts = [each or None for each in listed]
                columns[f"words_{rank + 1}"] = pa.array(texts, pa.string(), absent)
    for name, found in (("unscored", prediction.unscored), ("withheld", prediction.withheld)):
        why = {each.row: each.text() for each in found}
        columns[name] = (
            pa.array(map(why.get, range(rows)), pa.string()) if why else pa.nulls(rows, pa.string())
        )
    return columns


def _as_text(values: Array, absent: Mask) -> pa.Array:
    """Numbers and levels share the column."""
    is_number = np.fromiter((type(value) is float for value in values), bool, len(values))
    numbers = pa.array(values, pa.float64(), absent | ~is_number).cast(pa.string())
    return pc.coalesce(numbers, pa.array(values, pa.string(), absent | is_number))
