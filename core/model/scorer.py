"""All that a prediction needs of a model, as a few arrays.

A server holds thousands of these. As Python objects, their terms would take several times the
memory, and every full garbage collection would walk them while all callers wait.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.outcome import Classes
from logitd.core.data.reading import Reading
from logitd.core.data.spelling import folded
from logitd.core.features.inputs import Values
from logitd.core.features.layout import Encoding, Layout
from logitd.core.features.predictor import Predictor
from logitd.core.options import Outside
from logitd.core.thresholds.rule import Rule

# So many of the terms' contributions stay in the cache.
_CELLS_AT_ONCE = 200_000


class Attribution(NamedTuple):
    """Which input each part of a logit belongs to. An interaction is shared equally among its own.

    The parts are the design's dense columns, and then its factors.
    """

    parts: Ints
    shares: Floats
    #: Where each input's entries in those two begin.
    starts: Ints
    #: What each input adds to the logit of an average training row.
    means: Floats

    @classmethod
    def of(cls, layout: Layout, term_means: list[float]) -> Self:
        factor_at = {each.stop: layout.head - 1 + at for at, each in enumerate(layout.factors)}
        # Each input has an entry, even if no term uses it.
        entries = {name: [(0, 0.0)] for name in layout.inputs.names}
        means = dict.fromkeys(entries, 0.0)
        for term, span, mean in zip(layout.terms, layout.spans, term_means, strict=True):
            own = [factor_at[span.stop]] if term.is_factor else range(span.start - 1, span.stop - 1)
            for name in term.columns:
                entries[name] += [(part, 1 / len(term.columns)) for part in own]
                means[name] += mean / len(term.columns)
        parts, shares = zip(*(entry for own in entries.values() for entry in own), strict=True)
        starts = np.cumsum([0, *map(len, entries.values())])[:-1]
        return cls(np.array(parts), np.array(shares), starts, np.array(list(means.values())))


class Uncertainty(NamedTuple):
    """The coefficients' covariance."""

    #: The design's columns that have a coefficient.
    columns: Ints
    #: Their covariance's lower triangle, by rows.
    triangle: Floats
    #: Where columns nearly coincide, it is that of these combinations of them.
    basis: Floats | None

    def matrix(self, width: int) -> Floats:
        result, (rows, columns) = np.zeros((width, width)), np.tril_indices(len(self.columns))
        rows, columns = self.columns[rows], self.columns[columns]
        result[rows, columns] = result[columns, rows] = self.triangle
        return result


@dataclass(frozen=True, slots=True)
class Scorer:
    layout: Encoding
    predictor: Predictor[Encoding]
    reading: Reading
    classes: Classes
    rule: Rule
    outside: Outside
    attribution: Attribution
    uncertainty: Uncertainty | None

    @property
    def columns(self) -> list[str]:
        """Those that a row needs: the features, and then any other that holds a cost."""
        features = self.layout.inputs.columns
        if self.rule.band is not None:
            return features
        known = set(map(folded, features))
        return [*features, *(name for name in self.rule.columns if folded(name) not in known)]

    @property
    def matrices(self) -> list[list[str]]:
        """The columns that a matrix with no names may have."""
        return [self.columns, self.reading.matrix] if self.reading.matrix else [self.columns]

    def variances(self, values: Values) -> Floats | None:
        """Of each row's logit."""
        if (known := self.uncertainty) is None:
            return None
        design = self.predictor.design(values)
        if known.basis is not None:
            design = design.in_basis(known.basis)
        return np.maximum(design.quadratic(known.matrix(self.layout.width)), 0)

    def contributions(self, values: Values) -> Floats:
        """How far each input moves each row's logit from the training average."""
        parts, shares, starts, means = self.attribution
        moves = np.empty((len(values.numbers), len(starts)))
        step = max(_CELLS_AT_ONCE // len(parts), 100)
        for start in range(0, len(moves), step):
            rows = slice(start, start + step)
            shared = self.predictor.parts(values.take(rows)).take(parts, axis=0) * shares[:, None]
            # A wild value in one column must not spoil another's zero share of it.
            shared[shares == 0] = 0
            moves[rows] = np.add.reduceat(shared, starts).T - means
        return moves
