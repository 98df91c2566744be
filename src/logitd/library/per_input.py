"""Figures with one value for each column of `X`, which is what scikit-learn takes them to have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.spelling import folded
from logitd.core.features.terms import Category, Slope, Term
from logitd.core.model.document import Model
from logitd.core.model.effects import effects_of
from logitd.core.model.scoring import Scoring

_SEE = "see summary(), effects() or feature_importances_"


def slopes(scoring: Scoring, columns: Sequence[str]) -> Floats:
    if scoring.layout.inputs.deriving or not all(
        _is_slope(each, scoring) for each in scoring.terms
    ):
        raise AttributeError(
            f"this model is not one slope for each column, so has no coef_: {_SEE}"
        )
    values = scoring.coefficients()[scoring.layout.intercept :]
    names = (term.columns[0] for term in scoring.terms)
    return _in_order(dict(zip(names, values.tolist(), strict=True)), columns)


def _is_slope(term: Term, scoring: Scoring) -> bool:
    if isinstance(term, Category):
        levels = scoring.layout.inputs.categories[term.column].levels
        return term.has_reference and list(levels) in (["false", "true"], ["0", "1"])
    return isinstance(term, Slope)


def importances(model: Model, columns: Sequence[str]) -> Floats:
    """The sum of a column's effects' importances. Columns that share an effect share it evenly."""
    if model.scoring.reading.widths:
        raise AttributeError("a vector has one effect for all its entries: see effects()")
    deriving = model.scoring.layout.inputs.deriving
    sources = {name: each.columns for each in deriving for name in each.derived}
    found = defaultdict[str, float](float)
    for effect in effects_of(model).effects:
        own = {column for name in effect.inputs for column in sources.get(name, [name])}
        for column in own:
            found[column] += (effect.importance or 0) / len(own)
    return _in_order(found, columns)


def _in_order(values: Mapping[str, float], columns: Sequence[str]) -> Floats:
    """A column that was left out has 0. An option may have named one in another letter case."""
    respelled = {folded(name): value for name, value in values.items() if name not in columns}
    return np.array([values.get(name, respelled.get(folded(name), 0.0)) for name in columns])
