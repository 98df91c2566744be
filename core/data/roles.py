"""The columns that are not features. Requests, readers and sources all go by this table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Role:
    #: The option that names its column.
    option: str
    #: How its cells are read.
    kind: Literal["classes", "numbers", "ids", "times"]

    @property
    def is_key(self) -> bool:
        """Whether it places a row in a fold or a cluster. No row may lack a key."""
        return self.kind in ("ids", "times")


ROLES = {
    "y": Role("target", "classes"),
    "weights": Role("weights", "numbers"),
    "trials": Role("trials", "numbers"),
    "offset": Role("offset", "numbers"),
    "cluster": Role("cluster", "ids"),
    "groups": Role("groups", "ids"),
    "time": Role("time", "times"),
    "fold_ids": Role("fold_ids", "ids"),
}
KEYS = [name for name, role in ROLES.items() if role.is_key]
