"""The design matrix, as the few products that solvers need. Categories need no dummies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from logitd.core.arrays import Floats, Ints, dot, take_rows
from logitd.core.features.bundles import Bundle, bundled

_BUFFER_CELLS = 130_000


@dataclass(slots=True)
class Design:
    """Columns: ones, then `(dense - centre) / scale`, then an indicator for each level.

    Centring and scaling are applied to the products, so the caller's matrix is never copied.
    """

    dense: Floats
    centre: Floats
    scale: Floats
    #: One row for each factor, holding the column in which each data row has a 1.
    index: Ints
    #: Each factor's columns.
    factors: Sequence[slice]
    _bundles: list[Bundle] | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def head(self) -> int:
        """How many columns come before the factors'."""
        return len(self.centre) + 1

    @property
    def width(self) -> int:
        return int(self.factors[-1].stop) if self.factors else self.head

    def take(self, rows: Ints | slice) -> Design:
        dense = self.dense[rows] if isinstance(rows, slice) else take_rows(self.dense, rows)
        return Design(dense, self.centre, self.scale, self.index[:, rows], self.factors)

    @property
    def bundles(self) -> list[Bundle]:
        if self._bundles is None:
            self._bundles = bundled(self.index, self.factors)
        return self._bundles

    def times(self, coef: Floats) -> Floats:
        slopes = coef[1 : self.head] / self.scale
        result = dot(self.dense, slopes)
        result += coef[0] - self.centre @ slopes
        for bundle in self.bundles:
            result += bundle.times(coef)
        return result

    def linear(self, constant: float | Floats, slopes: Floats, coef: Floats) -> Floats:
        """For rows that are scored once: `slopes` are for `dense` as it stands."""
        result = dot(self.dense, slopes)
        result += constant
        if len(self.index):
            result += np.add.reduce(coef.take(self.index))
        return result

    def transposed_times(self, values: Floats) -> Floats:
        result = np.zeros(self.width)
        result[0] = total = values.sum()
        result[1 : self.head] = (dot(values, self.dense) - total * self.centre) / self.scale
        for bundle in self.bundles:
            result[bundle.span] = bundle.by_level(bundle.count(values))
        return result

    def matrix(self) -> Floats:
        """All columns written out. For a few rows at a time."""
        result = np.zeros((len(self), self.width))
        result[:, 0] = 1
        result[:, 1 : self.head] = (self.dense - self.centre) / self.scale
        result[np.arange(len(self)), self.index] = 1
        return result

    def in_basis(self, basis: Floats) -> Design:
        """This matrix times `basis`, which is the identity but for some dense columns."""
        dense = (self.dense - self.centre) / self.scale
        scaled = Design(dense, 0 * self.centre, np.ones(self.head - 1), self.index, self.factors)
        changed = changed_columns(basis)
        dense[:, changed - 1] = np.array([scaled.times(basis[:, column]) for column in changed]).T
        return scaled

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X."""
        root = np.sqrt(weights)
        if len(self.bundles) > 12 and self.width - self.head < 12 * len(self.bundles):
            # Many small factors: one matrix product beats a count for each pair of them.
            rooted = self.matrix()
            rooted *= root[:, None]
            return dot(rooted.T, rooted)
        head, result = self.head, np.zeros((self.width, self.width))
        sums, squares = result[0, 1:head], result[1:head, 1:head]
        for rows, rooted in self._centred():
            rooted *= root[rows, None]
            sums += dot(root[rows], rooted)
            squares += dot(rooted.T, rooted)
        sums /= self.scale
        squares /= self.scale * self.scale[:, None]
        result[0, 0], result[1:head, 0] = root @ root, sums
        if self.factors:
            weighted = np.subtract(self.dense.T, self.centre[:, None], order="C")
            weighted *= weights
            self._add_factors(result, weights, weighted)
        return result

    def _centred(self) -> Iterator[tuple[slice, Floats]]:
        """Stretches of the centred dense columns, in one buffer that stays in the cache."""
        length = max(_BUFFER_CELLS // self.head, 2 * self.head)
        buffer = np.empty_like(self.dense[:length])
        for start in range(0, len(self), length):
            stretch = self.dense[start : start + length]
            whole = len(stretch) == len(buffer)
            yield (
                slice(start, start + length),
                np.subtract(stretch, self.centre, out=buffer if whole else None),
            )

    def _add_factors(self, gram: Floats, weights: Floats, weighted: Floats) -> None:
        for done, bundle in enumerate(self.bundles):
            span, counts = bundle.span, bundle.count(weights)
            sums = bundle.by_level(np.array([counts, *map(bundle.count, weighted)]))
            sums[1:] /= self.scale[:, None]
            gram[: self.head, span], gram[span, : self.head] = sums, sums.T
            if bundle.levels is None:
                np.fill_diagonal(gram[span, span], counts)
            else:
                gram[span, span] = (bundle.levels.T * counts) @ bundle.levels
            for other in self.bundles[:done]:
                pairs = np.bincount(
                    other.codes * bundle.size + bundle.codes, weights, other.size * bundle.size
                )
                cells = np.asarray(pairs, float).reshape(other.size, -1)
                table = other.by_level(bundle.by_level(cells).T)
                gram[span, other.span], gram[other.span, span] = table, table.T

    def quadratic(self, matrix: Floats) -> Floats:
        """x' M x for each row x, where M is symmetric."""
        head = self.head
        scale = np.ones(self.width)
        scale[1:head] = self.scale
        unscaled = matrix / scale / scale[:, None]
        result = np.empty(len(self))
        for rows, centred in self._centred():
            pulled = centred @ unscaled[1:head, 1:head]
            for columns in self.index:
                pulled += 2 * unscaled[columns[rows], 1:head]
            result[rows] = np.einsum("ij,ij->i", pulled, centred) + centred @ (
                2 * unscaled[0, 1:head]
            )
        for done, columns in enumerate(self.index):
            result += (2 * unscaled[0] + unscaled.diagonal()).take(columns)
            for others in self.index[:done]:
                result += 2 * unscaled.take(others * self.width + columns)
        return result + float(unscaled[0, 0])

    def squares(self, weights: Floats, mean: Floats) -> Floats:
        """Each column's weighted sum of squares about `mean`."""
        ones = self.transposed_times(weights)
        result: Floats = ones * (1 - mean) ** 2 + (ones[0] - ones) * mean**2
        result[1 : self.head] = 0
        for rows, centred in self._centred():
            centred -= mean[1 : self.head] * self.scale
            result[1 : self.head] += dot(weights[rows], np.square(centred, out=centred))
        result[1 : self.head] /= self.scale**2
        return result


def changed_columns(basis: Floats) -> Ints:
    return np.flatnonzero((np.count_nonzero(basis, axis=0) > 1) | (basis.diagonal() != 1))


def plain_design(columns: Floats) -> Design:
    """Ones, and these columns as they stand."""
    rows, width = columns.shape
    return Design(columns, np.zeros(width), np.ones(width), np.empty((0, rows), np.intp), ())
