"""Idempotency-Key: a retried fit is given the id of the model that its first try made.

Half of the id comes from the key and half from the request. So the store needs no table of keys,
and a key is remembered for as long as its model is kept.
"""

import hashlib

from logitd.service.messages.payload import Payload, type_parameter
from logitd.service.messages.requests import ID_DIGITS
from logitd.service.refusals import refusal

_HALF = ID_DIGITS // 2


def id_prefix(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:_HALF]


def keyed_id(payload: Payload, route: str, key: str, earlier: list[str]) -> str:
    """`earlier` are the ids of the stored models that the key has made."""
    model_id = id_prefix(key) + _fingerprint(payload, route)
    if earlier and model_id not in earlier:
        message = f"this Idempotency-Key made the model {earlier[0]} from another request"
        raise refusal(422, "key_reused", f"{message}: send a new key", "header", "idempotency-key")
    return model_id


def _fingerprint(payload: Payload, route: str) -> str:
    """A multipart boundary is left out, since clients draw a new one for each try."""
    digest, start = hashlib.sha256(f"{route}?{payload.query}\n".encode()), 0
    boundary = type_parameter(payload.headers.get("content-type", ""), "boundary")
    mark = f"--{boundary}".encode("latin-1")
    with memoryview(payload.body) as body:
        while boundary and (end := payload.body.find(mark, start)) >= 0:
            digest.update(body[start:end])
            start = end + len(mark)
        digest.update(body[start:])
    return digest.hexdigest()[:_HALF]
