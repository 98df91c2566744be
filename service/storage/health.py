"""Whether the store takes reads and writes, as this process last found."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from logitd.service.storage.errors import UnavailableError
from logitd.service.telemetry.logs import log

Use = Literal["reads", "writes"]


class StoreHealth:
    def __init__(self) -> None:
        self.failing: set[Use] = set()
        self._recovered_at = float("-inf")

    @property
    def is_up(self) -> bool:
        return not self.failing

    def has_been_up_for(self, seconds: float) -> bool:
        return self.is_up and time.monotonic() > self._recovered_at + seconds

    @contextmanager
    def judged_by(self, use: Use) -> Iterator[None]:
        """The work inside tells how that use stands. Only a change is logged."""
        try:
            yield
        except UnavailableError as error:
            if use not in self.failing:
                log.error("%s fail: %s", use, error)
            self.failing.add(use)
            raise
        if use in self.failing:
            log.info("the model store takes %s again", use)
            self.failing.remove(use)
            self._recovered_at = time.monotonic()
