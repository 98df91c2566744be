"""Idempotency-Key: a retried fit is given the id of the model that its first try made.

Half of the id comes from the key and half from the request. So the store needs no table of keys,
and a key is remembered for as long as its model is kept.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from logitd.service.messages.requests import ID_DIGITS
from logitd.service.refusals import refusal
from logitd.service.storage.models import NewModel

_HALF = ID_DIGITS // 2


def id_prefix(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:_HALF]


@dataclass(frozen=True)
class RetryKey:
    key: str
    route: str
    #: The ids of the stored models that the key has made.
    earlier: list[str]

    def model_id(self, *request: str | None) -> str:
        """`request` is all that tells this one from another to the same route."""
        digest = hashlib.sha256(repr((self.route, *request)).encode(errors="replace"))
        model_id = id_prefix(self.key) + digest.hexdigest()[:_HALF]
        if self.earlier and model_id not in self.earlier:
            message = f"this Idempotency-Key made the model {self.earlier[0]} from another request"
            raise refusal(
                422, "key_reused", f"{message}: send a new key", "header", "idempotency-key"
            )
        return model_id


def made_once(
    key: RetryKey | None, make: Callable[[], NewModel], request: Callable[[], list[str | None]]
) -> NewModel | str:
    """A retry gives the id of the model that is there. `request` may wait for the rows' hash."""
    if key is None:
        return make()
    if key.earlier:
        return key.model_id(*request())
    return replace(make(), model_id=key.model_id(*request()))
