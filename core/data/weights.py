"""Weights and trials: what they may be, and which kind they are."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.spelling import plain
from logitd.core.data.table import Coded, Dataset
from logitd.core.errors import InputError
from logitd.core.options import WeightKind

_LARGEST_WEIGHT = 1e15
# A share that was rounded to two decimals is off by at most this.
_SHARE_ROUNDING = 0.005
# Nothing in a table tells the two apart, and the wrong guess makes every error rate false.
_WHICH_KIND = (
    'whole weights can mean two things. Set `weight_kind` to "frequency" if a weight of 10 means '
    'that ten such rows were seen, or to "sampling" if one row was seen and stands for ten, as in '
    "a survey or where only a share of one class was kept"
)


class WeightCheck(NamedTuple):
    """What one partition's weights and trials showed. It adds up over partitions."""

    fractional_weights: int = 0
    weights_above_one: int = 0
    #: With trials: the rows whose target is no whole number, and those where it is above 1.
    shares: int = 0
    above_one: int = 0
    #: With trials: the rows whose target of 1 could be one event, or all of them.
    unclear: int = 0


def check_weights(data: Dataset) -> WeightCheck:
    weights, trials = data.numbers("weights"), data.numbers("trials")
    if weights is not None and trials is not None:
        raise InputError("give `weights` or `trials`, not both", "trials")
    if trials is not None:
        return _check_trials(data, trials)
    if weights is None:
        return WeightCheck()
    bad = (weights < 0) | (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < 1e-100))
    _refuse(data, bad, weights, f"weights must be from 0 to {_LARGEST_WEIGHT:g}", "weights")
    return WeightCheck(_count_fractional(weights), int(np.count_nonzero(weights > 1)))


def _check_trials(data: Dataset, trials: Floats) -> WeightCheck:
    target = data.roles["y"]
    if isinstance(target, Coded):
        raise InputError("with `trials`, the target is a count of events or a share", "target")
    bad = (trials < 0) | (trials > _LARGEST_WEIGHT) | (trials > np.floor(trials))
    _refuse(data, bad, trials, "trials must be whole numbers, from 0 up", "trials")
    bad = (target < 0) | (target > trials)
    _refuse(data, bad, target, "events must be from 0 to the row's trials", "target")
    return WeightCheck(
        shares=_count_fractional(target),
        above_one=int((target > 1).sum()),
        unclear=int(((target == 1) & (trials > 1)).sum()),
    )


def _count_fractional(values: Floats) -> int:
    return int(np.count_nonzero(values > np.floor(values)))


def _refuse(data: Dataset, bad: Mask, values: Floats, rule: str, option: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"{rule}; row {data.start + row} has {plain(float(values[row]))}", option)


@dataclass(frozen=True)
class Weighting:
    """How the rows are weighted, as settled on all of them."""

    kind: Literal[WeightKind, "trials"] | None
    target_is_share: bool = False

    @classmethod
    def of(cls, roles: Collection[str], found: WeightCheck, stated: WeightKind | None) -> Self:
        if stated and "weights" not in roles:
            raise InputError("`weight_kind` needs `weights`", "weight_kind")
        if found.shares and found.above_one:
            message = "the target has both counts above 1 and fractions: give events, or shares"
            raise InputError(message, "target")
        if "trials" in roles:
            return cls("trials", target_is_share=found.shares > 0)
        if "weights" not in roles:
            return cls(None)
        if not stated and not found.fractional_weights and found.weights_above_one:
            raise InputError(_WHICH_KIND, "weight_kind", choices=get_args(WeightKind))
        return cls(stated or ("sampling" if found.fractional_weights else "frequency"))

    def events(self, data: Dataset) -> Floats:
        """With trials: each row's number of events."""
        target, trials = data.numbers("y"), data.numbers("trials")
        assert target is not None and trials is not None
        if not self.target_is_share:
            return target
        events = np.round(target * trials)
        bad = np.abs(events - target * trials) > _SHARE_ROUNDING * trials * (1 + 1e-9)
        _refuse(data, bad, target, "a share must make a whole number of events", "target")
        return events
