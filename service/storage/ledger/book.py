"""A ledger's settings, and what each process knows of it."""

import hashlib
import time
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StrictBool, StrictStr

from logitd.core.errors import InputError
from logitd.core.option_types import Number, Share
from logitd.core.schema import Strict, Tolerant
from logitd.core.thresholds.bands import LABELS
from logitd.core.thresholds.rates import RATES

#: In milliseconds, as all of a ledger's times are.
DAY = 86_400_000
SIDES = ("negative", "positive")
Days = Annotated[Number, Field(ge=0, le=36_500)]


def clock() -> int:
    return time.time_ns() // 1_000_000


class Checking(Strict):
    """How the truth about one label's decisions is learned."""

    audit: Share = Field(0.02, description="The share that goes to people for a second look")
    after_days: Days | None = Field(None, description="Every outcome arrives within this time")
    no_news: Literal["pending", "right"] = Field(
        "pending", description="What it means if none has come by then"
    )

    def given(self, new: Checking) -> Checking:
        """Naming one way of checking ends the other."""
        fields = new.model_dump(exclude_unset=True)
        if fields.get("after_days") is not None:
            fields.setdefault("audit", 0.0)
        elif fields.get("audit") or "after_days" in fields:
            fields = {"after_days": None, "no_news": "pending"} | fields
        return self.changed(**fields)


class LedgerSettings(Strict):
    id: Annotated[StrictStr, Field(min_length=1, max_length=200)] | None = Field(
        None, description="The column that names a case"
    )
    negative: Checking = Checking()
    positive: Checking = Checking()
    keep_days: Annotated[Days, Field(gt=0)] = Field(400, description="Older decisions are deleted")
    when_broken: Literal["withhold", "alert"] = Field(
        "withhold", description="Whether a side that is shown broken sends its rows to people"
    )


class LedgerRequest(LedgerSettings):
    resume: StrictBool = Field(
        False, description="Restarts the detector, and lifts any withholding"
    )


class Terms(Tolerant):
    """All that is stored of a ledger besides its decisions and counts."""

    settings: LedgerSettings = LedgerSettings()
    #: By side: its latest checking that had `after_days`, which the decisions made so still go by.
    waits: dict[str, Checking] = Field({})
    #: The verdicts count the decisions after this position.
    resumed: int = 0
    #: By certificate, and then by rate: when it was found broken.
    broken: dict[str, dict[str, int]] = Field({})
    #: The position at which the last such rise began. Earlier decisions are of another population.
    changed_at: int = 0

    def given(self, request: LedgerRequest, latest: int) -> Self:
        """`latest` is the position of the ledger's last decision."""
        fields = {name: getattr(request, name) for name in request.model_fields_set - {"resume"}}
        fields |= {
            side: getattr(self.settings, side).given(fields[side])
            for side in SIDES
            if side in fields
        }
        settings, waits = self.settings.changed(**fields), dict(self.waits)
        if settings.id is None:
            raise InputError("give `id`: the column that names a case", "id")
        for side in SIDES:
            checking: Checking = getattr(settings, side)
            if checking.after_days is None and checking.no_news == "right":
                raise InputError("`no_news` needs `after_days`", side, "no_news")
            if checking.after_days is not None and checking.after_days >= settings.keep_days:
                message = "decisions would be deleted before their outcomes are due"
                raise InputError(f"{message}: raise `keep_days`", "keep_days")
            waits |= {} if checking.after_days is None else {side: checking}
        restarted = {"resumed": latest, "broken": {}, "changed_at": 0} if request.resume else {}
        return self.changed(settings=settings, waits=waits, **restarted)

    def wait(self, label: int) -> int:
        """How long the outcome of a decision that was made under `after_days` may take."""
        checking = self.waits.get(LABELS[label])
        return round(DAY * (checking.after_days or 0)) if checking else 0

    def takes_silence_for_right(self, label: int) -> bool:
        return LABELS[label] in self.waits and self.waits[LABELS[label]].no_news == "right"

    def closed_labels(self, certificate: str | None) -> set[int]:
        """Those whose rows go to people, because that certificate is broken."""
        if not self.broken or self.settings.when_broken == "alert":
            return set()
        names = self.broken.get(certificate or "", ())
        return {LABELS.index(rate.label) for rate in RATES if rate.name in names}


@lru_cache(1_024)
def terms_of(stored: bytes) -> Terms:
    return Terms.model_validate_json(stored)


class Book(NamedTuple):
    id: int
    name: str
    #: The key of the audit's draw, which no caller can then foresee.
    secret: bytes
    terms: Terms
    #: The id of the version that the name serves.
    served: str | None = None

    @property
    def mark(self) -> str:
        """What a model knows this ledger by, in any store."""
        return hashlib.sha256(self.secret).hexdigest()[:16]
