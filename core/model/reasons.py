"""Why a row scores as it does: the inputs that move its logit furthest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.core.arrays import Array, Floats, Ints, with_nulls
from logitd.core.data.table import Coded, Table
from logitd.core.features.predictor import Scored
from logitd.core.model.scorer import Scorer
from logitd.core.options import Explain

# A contribution this small is rounding, and pushes no way.
_NEGLIGIBLE = 1e-12
# An unseen level may be of any length, and is repeated for each of its rows.
_LONGEST_VALUE = 1_000


@dataclass(slots=True)
class Reasons:
    """Each array has a row for each data row, with its reasons first and largest first."""

    features: Array
    contributions: Floats
    values: Array
    #: How many reasons each row has. -1 for an unscored row.
    counts: Ints

    def of_rows(self, rows: slice) -> list[list[dict[str, Any]] | None]:
        columns = (each[rows].tolist() for each in (self.features, self.contributions, self.values))
        return [
            [
                {"feature": names[at], "contribution": sizes[at], "value": values[at]}
                for at in range(count)
            ]
            if count >= 0
            else None
            for count, names, sizes, values in zip(
                self.counts[rows].tolist(), *columns, strict=True
            )
        ]


def reasons_of(model: Scorer, table: Table, scored: Scored, wish: Explain) -> Reasons:
    inputs = model.layout.inputs
    moves = inputs.by_column(table, model.contributions(scored.values))
    pushes = (
        np.abs(moves) if wish.toward is None else moves if wish.toward == "positive" else -moves
    )
    largest = np.argsort(-pushes, axis=1, kind="stable")[:, : wish.top]
    counts = np.full(len(moves), largest.shape[1])
    if wish.toward is not None:
        counts = np.minimum(counts, np.count_nonzero(pushes > _NEGLIGIBLE, axis=1))
    counts[np.isnan(scored.logits)] = -1
    return Reasons(
        np.array(inputs.columns, object)[largest],
        np.take_along_axis(moves, largest, axis=1),
        _values(inputs.columns, table, largest),
        counts,
    )


def _values(columns: list[str], table: Table, chosen: Ints) -> Array:
    """Each row's own value of the chosen columns, with None for a gap."""
    values = np.full(chosen.shape, None, object)
    for at in np.unique(chosen).tolist():
        column, (rows, ranks) = table.column(columns[at]), np.nonzero(chosen == at)
        if isinstance(column, Coded):
            texts = [*(str(level)[:_LONGEST_VALUE] for level in column.levels), None]
            values[rows, ranks] = np.array(texts, object)[column.codes[rows]]
        else:
            values[rows, ranks] = with_nulls(column[rows])
    return values
