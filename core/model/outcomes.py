"""New rows that have been scored, and what their outcomes can show."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.outcome import Classes, rows_with_class
from logitd.core.data.rows import Rows
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded, Dataset, Table
from logitd.core.data.weights import Weighting, check_weights
from logitd.core.errors import InputError, listed, quoted
from logitd.core.evaluation.metrics import Metrics, Tally, tally
from logitd.core.evaluation.selection import Selection, selection_of
from logitd.core.features.predictor import Scored
from logitd.core.model.scorer import Scorer
from logitd.core.options import WeightKind
from logitd.core.schema import Notice
from logitd.core.solvers.likelihood import probability
from logitd.core.thresholds.risk_test import Evidence
from logitd.core.thresholds.rule import Rule


@dataclass(frozen=True)
class Outcomes:
    #: All the rows that have a weight. The sign is 0 where the outcome is not known.
    sent: Rows[Table]
    #: Those that have a class.
    known: Rows[Table]
    #: None where the known rows are a fair sample.
    selection: Selection | None
    #: As in a Dataset.
    is_drawn: bool = False

    @classmethod
    def of(
        cls,
        model: Scorer,
        data: Dataset,
        weight_kind: WeightKind | None,
        scored: Scored,
        rule: Rule,
        usual: Floats | None,
    ) -> Self:
        """`usual` holds the labels' usual shares under `rule`, if they are known."""
        sent, chances = _rows_of(model, data, weight_kind), probability(scored.logits)
        labels = rule.labels(chances, scored.withheld, data.costs)
        known = sent.where(sent.sign != 0)
        usual = None if data.is_drawn else usual  # No label's rows can have been left out.
        selection = selection_of(sent, chances, labels, rule.band, usual) if known else None
        return cls(sent, known, selection, data.is_drawn)

    @property
    def testable(self) -> Rows[Table]:
        """The known rows, and those that a test of an error rate may not pass over."""
        if self.is_drawn:
            return self.sent
        if self.selection is None:
            return self.known
        return self.sent.where((self.sent.sign != 0) | self.selection.pending[self.sent.positions])

    @property
    def has_all_labels(self) -> bool:
        """Whether no label's rows were left out, with or without their outcomes."""
        return not (self.selection and self.selection.scarce)

    def among(self, wanted: Mask) -> Outcomes:
        """`wanted` is by position in the input."""
        sent, known = (rows.where(wanted[rows.positions]) for rows in (self.sent, self.known))
        return replace(self, sent=sent, known=known)

    def evidence(self, rows: Rows[Table], scored: Scored) -> Evidence:
        """Of some of its rows. `scored` is of all the input's."""
        return replace(Evidence.of([(rows, *scored.at(rows.positions))]), is_drawn=self.is_drawn)

    def tally(self, scored: Scored, rule: Rule) -> Tally:
        """`scored` is of all the input's rows."""
        logits, withheld = scored.at(self.known.positions)
        return tally(self.known, logits, rule, withheld, exact=True)

    def notices(self) -> list[Notice]:
        return [self.selection.notice()] if self.selection else []

    def supported[M: Metrics](self, metrics: M, labels: Ints | None) -> M:
        return self.selection.supported(metrics, self.sent, labels) if self.selection else metrics


def _rows_of(model: Scorer, data: Dataset, weight_kind: WeightKind | None) -> Rows[Table]:
    classes, y = model.classes, data.roles["y"]
    weighting = Weighting.of(data.roles, check_weights(data), weight_kind or data.weight_kind)
    is_unknown = classes.signs(y) == 0
    if others := model.reading.other_labels:
        is_unknown &= Classes(positive=others, negative=others).signs(y) == 0
    for row in np.flatnonzero(is_unknown)[: weighting.kind != "trials"]:
        value = y.levels[y.codes[row]] if isinstance(y, Coded) else plain(float(y[row]))
        known = listed(classes.labels)
        raise InputError(f"row {row} has the label {quoted(value)}; the model's are {known}", "y")
    rows = rows_with_class(data, classes, weighting, with_unknown=True)
    if data.lacks_subjects:
        # For all that is known, they are all of one subject.
        rows.keys = {**rows.keys, "groups": np.zeros(len(rows), np.intp)}
    return rows
