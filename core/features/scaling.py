"""Centring and scaling, so that no result depends on the columns' units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.partitions import Partitions
from logitd.core.errors import InputError
from logitd.core.features.blocks import Block
from logitd.core.features.design import Design

_SAMPLED_ROWS = 101
# Centring inside a product loses the digits by which the centre outweighs the scale.
_LARGEST_CENTRE = 1e3
_LARGEST_SCALE = 1e50
_ROUNDING = 8 * float(np.finfo(float).eps)


@dataclass
class Scaling:
    """Scaled column = (column - centre) / scale. Column 0 is the intercept's, and stays.

    Where columns are nearly dependent, the solver works on combinations of the scaled ones.
    Methods that take a vector also take a matrix with one in each row.
    """

    centre: Floats
    scale: Floats
    #: The solver's columns are the scaled ones times this. None stands for the identity.
    basis: Floats | None = None

    @classmethod
    def identity(cls, width: int) -> Self:
        return cls(np.zeros(width), np.ones(width))

    def without_basis(self) -> Scaling:
        return self if self.basis is None else Scaling(self.centre, self.scale)

    def out_of_basis(self, coef: Floats) -> Floats:
        """From the solver's coefficients to those of the scaled columns."""
        return coef if self.basis is None else coef @ self.basis.T

    def gradient_out_of_basis(self, gradient: Floats) -> Floats:
        """The same for a gradient or a row of the design, which change the opposite way."""
        return gradient if self.basis is None else gradient @ self._inverse_basis

    @cached_property
    def _inverse_basis(self) -> Floats:
        assert self.basis is not None
        return np.asarray(np.linalg.inv(self.basis), float)

    def unscaled(self, coef: Floats) -> Floats:
        result = self.out_of_basis(coef) / self.scale
        result[..., 0] -= result @ self.centre
        return result

    def scaled(self, coef: Floats) -> Floats:
        result = coef * self.scale
        result[..., 0] += coef @ self.centre
        return result if self.basis is None else result @ self._inverse_basis.T

    def unscaled_gradient(self, gradient: Floats) -> Floats:
        gradient = self.gradient_out_of_basis(gradient)
        return np.asarray(gradient * self.scale + gradient[..., :1] * self.centre)

    def scaled_gradient(self, gradient: Floats) -> Floats:
        result: Floats = (gradient - gradient[..., :1] * self.centre) / self.scale
        return result if self.basis is None else result @ self.basis

    def contrast(self, column: int) -> Floats:
        """Its product with the solver's coefficients is this unscaled one, times its scale."""
        unit = np.zeros(len(self.scale))
        unit[column] = self.scale[column]
        return self.scaled_gradient(unit)

    @cached_property
    def is_extreme(self) -> bool:
        far = np.abs(self.centre) > _LARGEST_CENTRE * self.scale
        return bool((far | (self.scale > _LARGEST_SCALE) | (self.scale < 1 / _LARGEST_SCALE)).any())

    def applied(self, design: Design) -> Design:
        """The design with its dense columns scaled. Only extreme units need a copy for that."""
        dense, centre, scale = (
            design.dense,
            self.centre[1 : design.head],
            self.scale[1 : design.head],
        )
        if self.is_extreme:
            dense = dense - centre
            dense /= scale
            centre, scale = np.zeros_like(centre), np.ones_like(scale)
        scaled = Design(dense, centre, scale, design.index, design.factors)
        return scaled if self.basis is None else scaled.in_basis(self.basis)


def learn_scaling(blocks: Partitions[Block], width: int, centred: bool) -> tuple[Scaling, Mask]:
    """A rough scaling, and the columns that are constant and so are the intercept again.

    Newton's method needs no more than the right magnitudes. Medians give them even where a
    column holds a wild value.
    """
    samples = np.array(blocks.total(lambda block: _sample_quantiles(block.x.dense)))
    low, middle, high = np.sort(samples, axis=0)[len(samples) // 2]
    centre = middle if centred else np.zeros_like(middle)
    scale = np.maximum(high - centre, centre - low)
    constant = np.zeros(width, bool)
    flat = np.flatnonzero(scale <= _ROUNDING * np.abs(centre))
    if len(flat):
        reach = blocks.each(lambda b: np.abs(b.x.dense[:, flat] - centre[flat]).max(0, initial=0))
        spread = np.max(reach, axis=0)
        constant[flat + 1] = spread <= _ROUNDING * np.abs(centre[flat])
        scale[flat] = np.where(constant[flat + 1], np.abs(centre[flat]) + 1, spread)
    if not np.isfinite(scale).all():
        raise InputError("a column or an interaction has values too large to compute with")
    scaling = Scaling.identity(width)
    scaling.centre[1 : len(centre) + 1], scaling.scale[1 : len(centre) + 1] = centre, scale
    return scaling, constant


def _sample_quantiles(dense: Floats) -> list[Floats]:
    """The values a sixth, a half and five sixths of the way up each column."""
    if not len(dense):
        return []
    sample = np.sort(dense[:: len(dense) // _SAMPLED_ROWS | 1], axis=0)
    sixth = len(sample) // 6
    return [sample[[sixth, len(sample) // 2, -1 - sixth]]]
