"""Whether the maximum-likelihood estimate exists, and which coefficients have none.

Data is separated if some direction moves no row's logit toward the wrong class, and at least
one row's toward the right one. Rows that no such direction moves are said to overlap.
"""

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.errors import InputError
from logitd.core.features.blocks import Block, logits
from logitd.core.features.scaling import Scaling
from logitd.core.solvers.likelihood import SATURATED
from logitd.core.solvers.linalg import ALIASED, factorise
from logitd.core.solvers.problem import Problem

#: If an exact Newton step moves no logit by 1, all rows overlap: the residuals that it
#: predicts keep their signs and are orthogonal to the columns (Stiemke's lemma). Half of that
#: leaves room for rounding.
PROVES_OVERLAP = 0.5
_ZERO = 1e-8
_CERTAIN_LOGIT = 15.0
# Bounds on a direction. The simplex method leaves a coordinate that no row depends on at its bound,
# where rounding can swamp the margins. A nearer bound is safer, but sees only wider margins.
_REACHES = (1 / _ZERO, 1e6, 1e4, 1e2)


def largest_move(problem: Problem, coef: Floats, step: Floats) -> float:
    """How far `step` moves any logit. A row that is saturated at both ends is in no sum."""

    def move(block: Block) -> float:
        change = block.x.times(step)
        if np.abs(change).max(initial=0) > 1e-5:
            here = logits(block, coef)
            change = np.diff(np.clip([here, here + change], -SATURATED, SATURATED), axis=0)
        return float(np.abs(change).max(initial=0))

    return float(np.max(problem.blocks.each(move)))


class Separation:
    """Narrows down the space in which separating directions can lie."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        #: Orthonormal columns. Once settled they span the separating directions, if any.
        self.basis = np.eye(problem.width)[:, problem.columns]
        if problem.prior is not None:  # No direction that the prior holds back can run off.
            self.basis = self.basis @ _null_space(problem.prior[:, problem.columns])

    @property
    def found(self) -> bool:
        return self.basis.size > 0

    def settled_by(self, coef: Floats, step: Floats) -> bool:
        """Try to settle it from a Newton iterate, whose separated rows are running off."""
        if self._separates(coef):
            return True
        self._set_aside_overlap(coef, step)
        return not self.found or self._separates(step) or self._separates(coef)

    def settle(self) -> None:
        """Settle it by linear programs on a few rows, adding any that the answer gets wrong."""
        rows, direction = np.empty((0, self._problem.width)), np.zeros(self._problem.width)
        while self.found and len(wrong := self._counterexamples(direction)):
            rows = np.concatenate([rows, wrong])
            solution, separable = _most_separated(_unit_rows(rows @ self.basis))
            direction = self.basis @ solution
            if not separable.all():
                self.basis = self.basis @ _null_space(_unit_rows(rows[~separable] @ self.basis))
                rows = rows[np.linalg.norm(rows @ self.basis, axis=1) > _ZERO]
                direction = self.basis @ (self.basis.T @ direction)

    def unbounded(self, scaling: Scaling) -> Ints:
        """The columns whose coefficients have no finite estimate."""
        return columns_moved_by(self.basis, self._problem.columns, scaling)

    def _set_aside_overlap(self, coef: Floats, step: Floats) -> None:
        """Prove that the rows at rest overlap. No separating direction can then move them."""

        def at_rest(block: Block) -> Block:
            running = block.sign * block.x.times(step) > 0.1
            return block.where(~running & (block.sign * logits(block, coef) < _CERTAIN_LOGIT))

        blocks = self._problem.blocks.derive(at_rest)
        if not blocks.total(len):
            return
        rest = self._problem.on(blocks)
        _, gradient, hessian = rest.sums(coef, with_hessian=True)
        assert hessian is not None
        factor = factorise(hessian, rest.columns, ALIASED)
        fewer = len(factor.dependent) < self.basis.shape[1]
        if fewer and largest_move(rest, coef, -factor.solve(gradient)) < PROVES_OVERLAP:
            self.basis = np.asarray(np.linalg.qr(factor.null_space(hessian)).Q, np.float64)

    def _separates(self, guess: Floats) -> bool:
        direction, probe = self.basis @ (self.basis.T @ guess), self._probe()
        counts = self._problem.blocks.total(lambda block: _verdicts(block, direction, probe)[1:])
        return counts[0] > 0 and counts[1] == 0

    def _probe(self) -> Floats:
        """A direction that moves every row that any direction in the space moves."""
        return np.asarray(
            self.basis @ np.random.default_rng(0).standard_normal(size=(self.basis.shape[1],))
        )

    def _counterexamples(self, direction: Floats) -> Floats:
        """The rows, signed by class, that `direction` is furthest from separating."""
        probe, most = self._probe(), 50 + 3 * self.basis.shape[1]

        def worst(block: Block) -> Floats:
            wrong = _verdicts(block, direction, probe)[0]
            rows = block.take(wrong[:most])
            return rows.x.matrix() * rows.sign[:, None]

        rows = _unit_rows(self._problem.blocks.gather(worst))
        return np.asarray(rows[np.argsort(rows @ direction, kind="stable")[:most]])


def columns_moved_by(directions: Floats, columns: Ints, scaling: Scaling) -> Ints:
    """Those of `columns` whose unscaled coefficient changes along some column of `directions`."""
    basis = np.linalg.qr(scaling.out_of_basis(directions.T).T).Q
    reach = np.linalg.norm(basis, axis=1)
    intercept = scaling.without_basis().contrast(0) * (reach > 1e-6)
    reach[0] = np.linalg.norm(intercept @ basis) / max(float(np.linalg.norm(intercept)), 1)
    return columns.compress(reach[columns] > 1e-6)


def _verdicts(block: Block, direction: Floats, probe: Floats) -> tuple[Ints, int, int]:
    """The distinct rows that `direction` should separate and doesn't, worst first.

    Also how many rows it should separate, and the number of the first result.
    """
    size = 1 + np.abs((block.x.dense - block.x.centre) / block.x.scale).sum(axis=1)
    probed = block.sign * block.x.times(probe) / size
    margin = block.sign * block.x.times(direction) / size
    movable = np.abs(probed) > _ZERO
    wrong = np.flatnonzero(movable & (margin <= 1e-11 * np.linalg.norm(direction)))
    # Rows with one probed value are the same row, as far as the space can tell.
    wrong = wrong[np.unique(probed[wrong], return_index=True)[1]]
    wrong = np.random.default_rng(0).permutation(wrong)
    return wrong[np.argsort(margin[wrong], kind="stable")], int(movable.sum()), len(wrong)


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _null_space(rows: Floats) -> Floats:
    _, values, vectors = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    return np.asarray(vectors[np.count_nonzero(values > _ZERO) :].T, np.float64)


def _most_separated(rows: Floats) -> tuple[Floats, Mask]:
    """The direction that separates as many of the signed rows as any does, and those rows."""
    from scipy import optimize, sparse  # Slow to load, and ordinary data never gets here.

    count, width = rows.shape
    costs = np.concatenate([np.zeros(width), -np.ones(count)])
    margins = sparse.hstack([sparse.csr_array(-rows), sparse.eye_array(count)])
    for reach in _REACHES:
        bounds = [(-reach, reach)] * width + [(0, 1)] * count
        if (
            found := optimize.linprog(costs, margins, np.zeros(count), bounds=bounds).x
        ) is not None:
            return found[:width], found[width:] > 0.5
    message = "these rows are so nearly separated that rounding hides whether they are"
    raise InputError(f'{message}. Use a penalty, such as {{"strength": "cv"}}', "penalty")
