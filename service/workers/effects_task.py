"""Temporary."""

from logitd.core.model.effects import effects_of
from logitd.service.workers.context import Context


def model_effects_task(context: Context, reference: str) -> bytes:
    return effects_of(context.model(reference).model).model_dump_json().encode()
