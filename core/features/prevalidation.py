"""One score from very many columns, which never saw its own row (Tibshirani and Efron, 2002).

A ridge logistic regression is fitted in each of five inner folds. A training row gets the score
of the fold that held it out, and a new row that of the folds' mean coefficients. All folds are one
problem here, with a column of coefficients for each, so that one sparse product serves them all:

    minimise  Σ_fold Σ_row weight · loss(intercept + x · β_fold)  +  Σ β² / (2 size² variance).

The size doubles for as long as held-out rows gain by it, and the last two fits are then blended.
The folds share only the intercept, the size, the blend and the solver's step lengths.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from logitd.core import progress
from logitd.core.arrays import Array, Floats, Ints, Mask
from logitd.core.data.dealing import looked_up
from logitd.core.data.partitions import Partitions, add_up, in_threads
from logitd.core.data.rows import Rows
from logitd.core.data.splits import INNER, INNER_FOLDS
from logitd.core.data.table import Table

# The fit stops at a step that gains less than this share of the objective.
_TOLERANCE, _MOST_STEPS = 1e-3, 100
# The size doubles at most so often, and only while that lowers the held-out loss by this share.
_MOST_DOUBLINGS, _LEAST_GAIN = 6, 0.003
# A counted column's variance is this, plus the square of its log ratio of counts in the classes.
_PLAIN_VARIANCE = 0.2
# Its variance, and its effect by naive Bayes, fall with these powers of its rows, as with IDF.
# These three did best on six public tables of text.
_VARIANCE_BY_ROWS, _NAIVE_BY_ROWS = -0.25, -0.15
_FIRST_COUNTED_SIZE = 4
# A blend must gain so much over the event rate, beyond what chance gives.
_NATS_TO_BLEND = 3
_NO_VARIANCE = 1e-12
# From so many stored cells on, a product is shared between two threads.
_CELLS_FOR_THREADS = 300_000


@dataclass
class WideDesign:
    """`matrix` times `row_scales`. A column may also share in the coefficients of `sharing`."""

    #: Dense or SciPy's CSR, in single precision.
    matrix: Any
    row_scales: Array | None = None
    #: Ones: for each column of `matrix`, and each further coefficient.
    sharing: Any = None
    _halves: list[tuple[slice, Any]] = field(init=False)

    def __post_init__(self) -> None:
        rows = self.matrix.shape[0]
        self._halves = [(slice(None), self.matrix)]
        if self.matrix.size > _CELLS_FOR_THREADS:
            self._halves = [
                (at, self.matrix[at]) for at in (slice(rows // 2), slice(rows // 2, rows))
            ]
        self.width = self.matrix.shape[1]
        del self.matrix
        if self.row_scales is not None:
            self.row_scales = self.row_scales.astype(np.float32)[:, None].repeat(
                INNER_FOLDS, axis=1
            )

    def by_column(self, coef: Array) -> Array:
        own = coef[: self.width]
        return own if self.sharing is None else own + self.sharing @ coef[self.width :]

    def times(self, coef: Array) -> Array:
        own = self.by_column(coef)
        result = np.concatenate(in_threads(lambda half: half[1] @ own, self._halves))
        return result if self.row_scales is None else result * self.row_scales

    def sums(self, values: Array, *, power: int = 1, scaled: bool = True) -> Array:
        """The transposed product, with each cell raised to `power`."""
        if scaled and self.row_scales is not None:
            values = values * self.row_scales**power

        def of(half: tuple[slice, Any]) -> Array:
            rows, matrix = half
            if power != 1 and self.row_scales is None:
                matrix = matrix * matrix
            return np.asarray(matrix.T @ values[rows])

        own = add_up(in_threads(of, self._halves))
        return own if self.sharing is None else np.concatenate([own, self.sharing.T @ own])


def sparse_ones(starts: Ints, columns: Array, width: int, values: Array | None = None) -> Any:
    """A CSR matrix. SciPy is slow to load, and scoring never needs it."""
    from scipy.sparse import csr_array

    cells = np.ones(len(columns), np.float32) if values is None else values.astype(np.float32)
    places = columns.astype(np.int32, copy=False), starts.astype(np.int32)
    return csr_array((cells, *places), (len(starts) - 1, width))


class Ridge(NamedTuple):
    #: A column for each fold. Held-out scores have a slope of about 1 on the logit.
    coef: Array
    #: Of each row, from the fold that held it out, and without the intercept.
    scores: Floats


@dataclass
class FoldedRows:
    """All training rows in one place."""

    parts: Partitions[Rows[Table]]
    fold: Ints
    is_event: Mask
    weights: Array
    offset: Array

    @classmethod
    def of(cls, parts: Partitions[Rows[Table]]) -> Self:
        is_event = parts.gather(lambda rows: rows.sign > 0)
        weights, counts = parts.gather(lambda r: r.repeats), parts.gather(lambda r: r.counts)
        # Each class comes to weigh its effective number of rows, which the intercept makes up for.
        sums, squares = (np.bincount(is_event, each, 2) for each in (weights, weights**2 / counts))
        weights = weights * (sums / squares).take(is_event)
        offset = parts.gather(lambda r: np.zeros(len(r)) if r.offset is None else r.offset)
        return cls(parts, parts.gather(lambda rows: rows.keys[INNER]), is_event, weights, offset)

    @cached_property
    def training_weights(self) -> Array:
        is_training = self.fold[:, None] != np.arange(INNER_FOLDS)
        return np.asarray(is_training * self.weights[:, None], np.float32)

    @cached_property
    def counts(self) -> Floats:
        """How many rows each stands for."""
        return self.parts.gather(lambda rows: rows.counts)

    def held_out(self, by_fold: Array) -> Floats:
        return by_fold[np.arange(len(self.fold)), self.fold].astype(float)

    def handed_out(self, features: dict[str, Floats]) -> Any:
        """Gives each partition its own rows' features."""
        own = {name: looked_up(self.parts, values) for name, values in features.items()}
        return lambda rows: {name: of(rows) for name, of in own.items()}

    def fitted_by_counts(
        self, design: WideDesign, counted: WideDesign, blocks: list[tuple[Array, Array | float]]
    ) -> Ridge:
        """What one class has far more often may have a large effect (Wang and Manning, 2012).

        `counted` is the design with ones for its values. Each of the `blocks` has its columns'
        numbers of rows, and their prior deviations.
        """
        ratios, sizes = self._log_ratios(counted), [len(rows) for rows, _ in blocks]
        rows = np.concatenate([rows for rows, _ in blocks]).clip(1).astype(np.float32)[:, None]
        spreads = np.concatenate([np.broadcast_to(each, len(own)) for own, each in blocks])
        spreads = spreads.astype(np.float32)[:, None] ** 2
        naive = ratios * (spreads * rows**_NAIVE_BY_ROWS)
        owners = np.repeat(np.arange(len(blocks)), sizes)[:, None]
        variances = (_PLAIN_VARIANCE + ratios**2) * (spreads * rows**_VARIANCE_BY_ROWS)
        others = [naive * (owners == at) for at, size in enumerate(sizes) if size]
        return self.fitted(design, variances, _FIRST_COUNTED_SIZE, others)

    def _log_ratios(self, counted: WideDesign) -> Array:
        """Each fold counts only its own training rows."""
        events = self.training_weights * self.is_event[:, None]
        others = self.training_weights - events
        counts = [counted.sums(each, scaled=False) for each in (events, others)]
        totals = np.array([each.sum() for each in counts], float) + 1e-9
        # Two rows are added to each column, and fewer of them to a rare class.
        added = (2 * totals**0.5 / (totals**0.5).sum()).tolist()
        ratios = np.log((counts[0] + added[0]) / (counts[1] + added[1]))
        return np.asarray(ratios - math.log(totals[0] / totals[1]))

    def fitted(
        self, design: WideDesign, variances: Array, size: float, others: Sequence[Array] = ()
    ) -> Ridge:
        """`variances` has a column for each fold, or one for all. `size` is the first to try.

        `others` are more sets of coefficients, which are blended in as far as they help.
        """
        precisions = np.broadcast_to(1 / (variances + _NO_VARIANCE), (len(variances), INNER_FOLDS))
        precisions = precisions.astype(np.float32)
        descent, tried, least = _Descent(self, design, len(variances)), [], math.inf
        for _ in range(_MOST_DOUBLINGS + 1):
            descent.run(precisions / size**2)
            tried.append(Ridge(descent.coef.copy(), self.held_out(descent.scores)))
            loss = self._blend(tried[-1:])[1]
            if loss > (1 - _LEAST_GAIN) * least:
                break
            least, size = loss, 2 * size
        blended = tried[-2:] + [Ridge(each, self.held_out(design.times(each))) for each in others]
        found, loss = self._blend(blended)
        if loss > self._blend([])[1] - len(blended) / 2 - _NATS_TO_BLEND:
            return tried[0]  # A blend of noise would only magnify what tells the folds apart.
        weights, tried = found.tolist(), blended
        coef, scores = (
            add_up(map(operator.mul, weights, own, strict=True)) for own in zip(*tried, strict=True)
        )
        return Ridge(coef, scores)

    def _blend(self, fits: list[Ridge]) -> tuple[Floats, float]:
        """The weights of a logistic regression on held-out scores, and its loss."""
        deviations = np.array([each.scores.std() or 1 for each in fits])
        design = np.array([np.ones(len(self.fold)), *(each.scores for each in fits)])
        design[1:] /= deviations.reshape(-1, 1)
        line, ridge = np.zeros(len(design)), np.diag([1e-9] + [1] * len(fits))
        line[0] = self.baseline()
        for _ in range(20):
            chances = 1 / (1 + np.exp(-(line @ design + self.offset)))
            gradient = design @ (self.weights * (chances - self.is_event)) + ridge @ line
            hessian = design * (self.weights * chances * (1 - chances)) @ design.T + ridge
            step = np.linalg.solve(hessian, gradient)
            line -= step / max(1, np.abs(step).max() / 2)
            if np.abs(step).max() < 0.01:
                break
        against = (line @ design + self.offset) * (1 - 2.0 * self.is_event)
        return line[1:] / deviations, float(self.weights @ np.logaddexp(0, against))

    def baseline(self) -> float:
        others, events = np.bincount(self.is_event, self.weights, 2) + 1e-9
        return math.log(events / others) - float(self.offset.mean())


class _Descent:
    """Conjugate gradients with a diagonal preconditioner. Each run starts where the last ended."""

    def __init__(self, rows: FoldedRows, design: WideDesign, width: int) -> None:
        self._design, self._weights = design, rows.training_weights
        self._against = (1 - 2 * rows.is_event.astype(np.float32))[:, None].repeat(INNER_FOLDS, 1)
        self._fixed = (
            (rows.offset[:, None] + rows.baseline()).astype(np.float32).repeat(INNER_FOLDS, 1)
        )
        self.coef = np.zeros((width, INNER_FOLDS), np.float32)
        self.scores = np.zeros(self._weights.shape, np.float32)

    def _at(self, logits: Array) -> tuple[float, Array, Array]:
        """The loss, and its first two derivatives by the logits."""
        odds = np.exp(np.minimum(logits * self._against, 80))
        total = 1 + odds
        misses = self._weights * (odds / total)
        return float(np.vdot(self._weights, np.log(total))), misses * self._against, misses / total

    def run(self, precisions: Array) -> None:
        design, coef = self._design, self.coef
        loss, slopes, curvatures = self._at(self._fixed + self.scores)
        inverse = 1 / (design.sums(curvatures, power=2) + precisions)
        information, pull = float(curvatures.sum()) + 1e-9, coef * precisions
        direction, shift, last, last_size = np.zeros_like(coef), 0.0, None, math.inf
        for _ in range(_MOST_STEPS):
            progress.tick(share=0.01)
            gradient, own = design.sums(slopes), float(slopes.sum())
            gradient += pull
            steepest = gradient * inverse
            size = float(np.vdot(gradient, steepest)) + own**2 / information
            # Polak and Ribière's share of the last direction.
            overlap = 0 if last is None else float(np.vdot(gradient, last[0])) + own * last[1]
            share, last, last_size = (
                max(size - overlap, 0) / last_size,
                (steepest, own / information),
                size,
            )
            direction *= share
            direction -= steepest
            shift = share * shift - own / information
            moves, stiffness = design.times(direction), direction * precisions
            all_moves, bend = moves + shift, float(np.vdot(direction, stiffness))
            drift = float(np.vdot(pull, direction))
            fall = -drift - float(np.vdot(slopes, all_moves))
            length = fall / (float(np.vdot(curvatures, all_moves * all_moves)) + bend + 1e-30)
            for _ in range(20):
                found = self._at(self._fixed + self.scores + length * all_moves)
                if (gain := loss - found[0] - length * (drift + length * bend / 2)) >= 0:
                    break
                length /= 4
            else:
                return
            loss, slopes, curvatures = found
            coef += length * direction
            pull += length * stiffness
            self.scores += length * moves
            self._fixed += length * shift
            if gain <= _TOLERANCE * loss:
                return
