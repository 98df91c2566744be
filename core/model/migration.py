"""Open a model document of any released format as one of today's."""

from collections.abc import Mapping
from typing import Any

from logitd.core.errors import InputError
from logitd.core.limits import Limits
from logitd.core.model.document import FORMAT, Model
from logitd.core.model.format_1 import from_format_1
from logitd.core.model.format_2 import from_format_2


def opened(document: Mapping[str, Any], limits: Limits | None = None) -> Model:
    """A document from outside comes with `limits`, and is checked. Raises ValidationError too."""
    found = document.get("format")
    if isinstance(found, int) and found > FORMAT:
        raise InputError("the document is from a later logitd: upgrade this one", "format")
    if found == 1:
        model = from_format_1(document, limits)
    else:
        # Format 2 has today's fields, or their defaults, and so today's checksum.
        model = Model.model_validate({**document, "format": FORMAT} if found == 2 else document)
    if limits:
        model.check(limits)
    return model if found == FORMAT else from_format_2(model)
