"""The memory that uploads and replies hold while they travel."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from logitd.service.refusals import Refusal, refusal

#: A transfer counts as moving each time that this much more has passed.
STEP_BYTES = 2**16
# One that has not moved for this long gives its memory up, if another request needs it.
_STALLED_SECONDS = 2


def no_memory() -> Refusal:
    message = "other requests need the service's memory (max_memory_bytes): try again"
    return refusal(429, "busy", message)


@dataclass(slots=True, eq=False)
class Transfer:
    #: Ends its connection. None once it no longer waits for its caller.
    hang_up: Callable[[Refusal], None] | None
    size: int = 0
    #: A file in memory is no part of the process's own size.
    in_file: bool = False
    moved_at: float = field(default_factory=time.monotonic)


class Transfers:
    def __init__(self, limit: int) -> None:
        self.limit, self.used = limit, 0
        #: Less than `limit` while the server and its workers need the memory.
        self.allowed = limit
        self._held: set[Transfer] = set()

    def in_files(self) -> int:
        return sum(each.size for each in self._held if each.in_file)

    def allow(self, free: int) -> None:
        """Refusing a new upload costs far less than taking it in and dropping another."""
        self.allowed = min(max(self.used + free, self.limit // 8), self.limit)

    def has_room(self, size: int, asker: Transfer | None = None) -> bool:
        """Makes the room, if stalled transfers have it."""
        excess = self.used + size - self.allowed
        return excess <= 0 or self.drop_stalled(excess, asker) >= excess

    def drop_stalled(self, wanted: int, spared: Transfer | None = None) -> int:
        """Gives the bytes that were freed. The longest stalled go first."""
        since = time.monotonic() - _STALLED_SECONDS
        return self._drop(
            [each for each in self._held if each.moved_at < since and each is not spared], wanted
        )

    def drop_uploads(self, wanted: int) -> int:
        """Moving ones too. Their callers get a refusal, where a reply could only be cut short."""
        return self._drop([each for each in self._held if each.in_file], wanted)

    def _drop(self, transfers: list[Transfer], wanted: int) -> int:
        before = self.used
        for transfer in sorted(transfers, key=lambda each: each.moved_at):
            if transfer.hang_up and before - self.used < wanted:
                transfer.hang_up(no_memory())
                self.release(transfer)
        return before - self.used

    def hold(self, transfer: Transfer, more: int) -> None:
        if (transfer.size + more) // STEP_BYTES > transfer.size // STEP_BYTES:
            transfer.moved_at = time.monotonic()
        self._held.add(transfer)
        transfer.size += more
        self.used += more

    def release(self, transfer: Transfer) -> None:
        self._held.discard(transfer)
        self.used -= transfer.size
        transfer.size = 0
