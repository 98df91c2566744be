"""Whether a new version may take over its name, where the request leaves that open."""

from collections.abc import Callable
from functools import partial

import orjson

from logitd.core.schema import Notice
from logitd.service.storage.identity import Identity
from logitd.service.storage.models import NewModel


def held_back(
    new: NewModel, served: Identity, document: Callable[[str | None], bytes]
) -> Notice | None:
    """Why the name should stay with `served`, whose `document` is read by its id if needed."""
    if new.facts.certifies_nothing:
        cause = "certified nothing, and would decide no row"
    elif new.revises not in (None, served.model_id) and not _renews(
        new, partial(document, served.model_id)
    ):
        cause = "revises a version that was not being served"
    else:
        return None
    message = (
        f"{served.name} stayed with version {served.version}, since this one {cause}. "
        'To serve it all the same, pin it, or send it with "promote": true'
    )
    return Notice(code="not_promoted", message=message)


def _renews(new: NewModel, document: Callable[[], bytes]) -> bool:
    """A fit that is revised on new rows each month: the served version is last month's revision."""
    if not new.facts.has_new_rows:
        return False
    parent = orjson.loads(document()).get("report", {}).get("parent")
    return bool(parent) and parent["model_id"] == new.revises
