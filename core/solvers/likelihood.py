"""The logistic formulas, and their sums over a block of rows."""

from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.features.blocks import Block, logits

# exp overflows a little past this. Beyond it the loss is a straight line, to the last digit.
SATURATED = 700.0


# A Python number would be made an array in every call, which takes as long as one row's arithmetic.
_ONE, _SATURATED = np.array(1.0), np.array(SATURATED, float)


def probability(logit: Floats) -> Floats:
    chances: Floats = np.reciprocal(_ONE + np.exp(np.minimum(-logit, _SATURATED)))
    return chances


def log_odds(chance: float) -> float:
    return float(np.log(chance) - np.log1p(-chance))


class RowTerms:
    """The negative log-likelihood of some rows, and its derivatives by their logits.

    All come from one exp, of the log odds against the row's own class. No step subtracts from
    1, so a row that is fitted almost perfectly keeps its digits.
    """

    __slots__ = ("_against", "_odds", "_saturated", "_sign", "_weights")

    def __init__(self, logit: Floats, sign: Floats, weights: Floats | None) -> None:
        self._sign, self._weights = sign, weights
        self._against = logit * sign
        np.negative(self._against, out=self._against)
        self._saturated = self._against.max(initial=0) > SATURATED
        self._odds: Floats = np.exp(
            np.minimum(self._against, SATURATED) if self._saturated else self._against
        )

    @classmethod
    def at(cls, block: Block, coef: Floats) -> RowTerms:
        return cls(logits(block, coef), block.sign, block.weights)

    def losses(self) -> Floats:
        losses: Floats = np.log1p(self._odds)
        return np.maximum(losses, self._against) if self._saturated else losses

    def loss(self) -> float:
        losses = self.losses()
        return float(losses.sum() if self._weights is None else losses @ self._weights)

    def miss(self) -> Floats:
        """The probability given to the wrong class."""
        return self._odds / (1 + self._odds)

    def residual(self) -> Floats:
        """y - p, times the row's weight."""
        return self._weighted(self.miss() * self._sign)

    def variance(self) -> Floats:
        """p (1 - p), times the row's weight."""
        total = 1 + self._odds
        return self._weighted(self._odds / total / total)

    def _weighted(self, values: Floats) -> Floats:
        return values if self._weights is None else values * self._weights


class Sums(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats | None


def block_sums(block: Block, coef: Floats, *, with_hessian: bool) -> Sums:
    terms = RowTerms.at(block, coef)
    return Sums(
        terms.loss(),
        -block.x.transposed_times(terms.residual()),
        block.x.gram(terms.variance()) if with_hessian else None,
    )
