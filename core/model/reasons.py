"""Why a row scores as it does: the inputs that move its logit furthest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.core.arrays import Array, Floats, Ints
from logitd.core.data.table import Table
from logitd.core.features.inputs.base import shown_cells
from logitd.core.features.predictor import Scored
from logitd.core.model.scorer import Scorer
from logitd.core.options import Explain

# A contribution this small is rounding, and pushes no way.
_NEGLIGIBLE = 1e-12


@dataclass(slots=True)
class Reasons:
    """Each array has a row for each data row, with its reasons first and largest first."""

    features: Array
    contributions: Floats
    values: Array
    #: How many reasons each row has. -1 for an unscored row.
    counts: Ints
    #: Where a model has text: a list for each reason that is of a text, and else None.
    words: Array | None

    def of_rows(self, rows: slice) -> list[list[dict[str, Any]] | None]:
        columns = (each[rows].tolist() for each in (self.features, self.contributions, self.values))
        found: list[list[dict[str, Any]] | None] = [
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
        for own, words in zip(found, () if self.words is None else self.words[rows], strict=False):
            for reason, listed in zip(own or (), words, strict=False):
                reason |= {} if listed is None else {"words": listed}
        return found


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
    contributions = np.take_along_axis(moves, largest, axis=1)
    values = np.full(largest.shape, None, object)
    words = values.copy() if "text" in inputs.kinds.values() else None
    for at in np.unique(largest).tolist():
        name, (rows, ranks) = inputs.columns[at], np.nonzero(largest == at)
        if (own := inputs.used.get(name)) is None:
            values[rows, ranks] = shown_cells(table.column(name), rows)
            continue
        values[rows, ranks] = own.shown(table, name, rows)
        if words is not None and (found := own.words(table, rows, contributions[rows, ranks])):
            words[rows, ranks] = np.fromiter(found, object)
    return Reasons(np.array(inputs.columns, object)[largest], contributions, values, counts, words)
