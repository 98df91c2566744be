"""Move a model's probabilities to the event rate of new rows, and leave its ranking alone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.core.data.rows import Rows
from logitd.core.data.table import Table
from logitd.core.errors import InputError
from logitd.core.evaluation.ranking import EXACT, Ranking
from logitd.core.evaluation.reliability import regression
from logitd.core.features.design import plain_design
from logitd.core.features.predictor import Scored
from logitd.core.model.document import Model


class Line(NamedTuple):
    """The new logit is `intercept` + `slope` times the old one. An offset stays as it is."""

    intercept: float
    slope: float


def fit_line(rows: Rows[Table], scored: Scored, *, with_slope: bool) -> Line:
    """On the rows that the model labels: a withheld row's logit may be wild."""
    logits, withheld = scored.at(rows.positions)
    usable = ~np.isnan(logits) if withheld is None else ~np.isnan(logits) & ~withheld
    rows, logits = rows.where(usable), logits[usable]
    if not rows.class_weights().all():
        raise InputError("a recalibration needs scored rows of both classes", "recalibrate")
    own = logits if rows.offset is None else logits - rows.offset
    if not with_slope:
        block = replace(rows.with_features(plain_design(np.empty((len(rows), 0)))), offset=logits)
        found = regression([block], np.zeros(1))
    elif not Ranking.of(own, rows.sign, rows.weights, EXACT).is_separated():
        found = regression([rows.with_features(plain_design(own[:, None]))], np.array([0.0, 1.0]))
    else:
        found = None
    if found is None or (with_slope and found.coef[1] <= 0):
        cause = "give no finite slope" if found is None else "are ranked the wrong way round"
        raise InputError(
            f'these rows {cause}: recalibrate the "intercept", or fit anew', "recalibrate"
        )
    return Line(float(found.coef[0]), float(found.coef[1]) if with_slope else 1.0)


def recalibrated(model: Model, line: Line) -> Model:
    """The fit's standard errors don't cover the line's own, so they go."""
    old, report = model.scoring, model.report
    changes = {
        "fitted": [
            each.updated(
                coefficients=[line.slope * coef for coef in each.coefficients],
                mean=line.slope * each.mean,
            )
            for each in old.fitted
        ],
        "intercept": line.intercept + line.slope * (old.intercept or 0),
        "covariance": None,
        "basis": [],
    }
    scoring = old.changed(**changes)
    coefficients = {
        name: None if report.coefficients.get(name, 0) is None else value
        for name, value in zip(scoring.layout.names, scoring.coefficients().tolist(), strict=True)
    }
    return Model.of(scoring, report).noting(
        coefficients=coefficients,
        baseline=report.baseline
        and report.baseline.recalibrated(*line, has_offset=old.reading.offset is not None),
        inference=None,
        term_tests=None,
        bins=[each.updated(errors=None) for each in report.bins],
    )
