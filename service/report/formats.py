"""Numbers as a report writes them. Rounding never changes a claim."""

import base64
import json
import math
import re
from collections.abc import Callable, Sequence

from markupsafe import Markup, escape

from logitd.core.data.provenance import ModelRecord
from logitd.core.thresholds.wording import exact, exact_percent
from logitd.service.storage.identity import Identity

_ESTIMATORS = {
    "mle": "Maximum likelihood",
    "mle_shrunk": "Maximum likelihood, with levels of one class shrunk",
    "firth": "Firth's penalised likelihood",
    "firth_flic": "Firth's penalised likelihood, with the intercept refitted",
    "additive": "Learned shapes",
    "elastic_net": "Elastic net",
}

_LONGEST_OPTION = 2_000
ABSENT = "–"


def number(value: float | None) -> str:
    """Four digits, or as many more as keep it from reading as 1."""
    if value is None:
        return ABSENT
    if 1e3 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    texts = (f"{value:.{digits}g}" for digits in range(4, 18))
    return next(text for text in texts if abs(float(text)) != 1 or abs(value) == 1)


def percent(share: float | None) -> str:
    """A share that was observed. Only none reads as 0%, and only all as 100%."""
    if share is None:
        return ABSENT
    if share in (0, 1):
        return f"{share:.0%}"
    decimals = 1 + max(0, math.ceil(-math.log10(100 * min(abs(share), abs(1 - share)))))
    return f"{share:.{1 if 0.001 <= share <= 0.999 else min(decimals, 14)}%}"


def ratio(value: float | None) -> str:
    """An odds ratio. One near 1 keeps two digits of its distance from 1."""
    if not value:
        return "∞" if value is None else "<1e-300"
    if 0 < abs(value - 1) < 0.01:
        return f"{value:.{min(1 - math.floor(math.log10(abs(value - 1))), 16)}f}"
    return number(value)


def count(rows: float | None) -> str:
    return ABSENT if rows is None else f"{rows:,.{1 if rows % 1 else 0}f}"


def p_value(value: float | None) -> str:
    return ABSENT if value is None else "<1e-300" if value < 1e-300 else f"{value:.3g}"


def interval(ends: Sequence[float | None] | None, style: str = "number") -> str:
    write = {"number": number, "percent": percent, "ratio": ratio}[style]
    return " to ".join(map(write, ends)) if ends else ABSENT


def model_name(record: ModelRecord | Identity) -> str:
    return f"{record.name}@{record.version}" if record.name else record.model_id or "(not saved)"


def _sentence(message: str) -> Markup:
    """A message of the service's, with the fields that it names set as code."""
    escaped = escape(f"{message[:1].upper()}{message[1:]}.")
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", str(escaped)))


def breakable(name: object) -> Markup:
    """A name that may wrap between its words, and within one only if that is very long."""
    return Markup("<wbr>").join(re.findall(r"(?s).[^_:./\[\s]{0,23}", str(name)))


FILTERS: dict[str, Callable[..., str]] = {
    **{
        each.__name__: each
        for each in (
            number,
            percent,
            exact,
            ratio,
            exact_percent,
            count,
            p_value,
            interval,
            model_name,
            breakable,
        )
    },
    "sentence": _sentence,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "estimator": lambda name: _ESTIMATORS.get(name) or name,
    "as_json": lambda value: json.dumps(value, ensure_ascii=False)[:_LONGEST_OPTION],
    "moment": lambda text: f"{text[:10]} {text[11:16]} UTC",
}
