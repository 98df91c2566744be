"""The one rule for Idempotency-Key and Job-Id: a key stands for one request.

Half of a model's id comes from the key, and half from the request's digest. So the store needs no
table of keys, and a key is remembered for as long as its model is kept. A job keeps the digest.
"""

import hashlib

from logitd.service.storage.errors import KeyReusedError

ID_DIGITS = 32
_HALF = ID_DIGITS // 2


def half_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_HALF]


def key_part(model_id: str) -> str:
    return model_id[:_HALF]


def is_repeat(own: str, earlier: str | None) -> bool:
    """Each names a request: this one, and the one that its key was first sent with, if any."""
    if earlier not in (None, own):
        raise KeyReusedError(
            "this Idempotency-Key or Job-Id was first sent with another request: send a new one"
        )
    return earlier is not None
