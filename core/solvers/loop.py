"""The one loop. A solver is a rule that yields iterates, and this decides when to stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats

_LONGEST_HISTORY = 1_000


@dataclass(slots=True)
class Iterate:
    coef: Floats
    loss: float
    #: How many steps led here.
    steps: int
    #: Whether the rule's own tolerance is met.
    settled: bool


class Run[It: Iterate]:
    def __init__(self, rule: Iterator[It]) -> None:
        self._rule = rule
        self.last = next(rule)
        self._losses = [self.last.loss]

    def until(self, max_steps: int, done: Callable[[It], bool] = lambda it: it.settled) -> It:
        """Step on until `done`. A rule that can get no further ends the run too."""
        while not done(self.last) and self.last.steps < max_steps:
            following = next(self._rule, None)
            if following is None:
                break
            self.last = following
            self._losses.append(following.loss)
        return self.last

    def history(self) -> list[float]:
        """The loss at the start and after each step, evenly thinned."""
        return thinned(self._losses)


def thinned(losses: list[float]) -> list[float]:
    if len(losses) <= _LONGEST_HISTORY:
        return losses
    return [
        losses[i] for i in np.linspace(0, len(losses) - 1, _LONGEST_HISTORY).round().astype(int)
    ]
