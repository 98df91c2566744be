"""The error rates that a certificate can bound."""

from typing import Literal, NamedTuple


class Rate(NamedTuple):
    #: Its entry in a certificate, and its field in `max_error`.
    name: Literal["positive", "negative", "missed", "false_alarms"]
    option: str
    #: Its errors are the rows that wrongly get this label.
    label: Literal["positive", "negative"]
    #: Whether it is a share of all rows of the other class, or else of the rows with the label.
    is_of_class: bool

    @property
    def sign(self) -> int:
        """That of the rows for which its label is right."""
        return 1 if self.label == "positive" else -1

    @property
    def wronged(self) -> str:
        """The class of its errors."""
        return "negative" if self.label == "positive" else "positive"


AMONG_POSITIVE = Rate("positive", "among_positive", "positive", is_of_class=False)
AMONG_NEGATIVE = Rate("negative", "among_negative", "negative", is_of_class=False)
MISSED = Rate("missed", "missed", "negative", is_of_class=True)
FALSE_ALARMS = Rate("false_alarms", "false_alarms", "positive", is_of_class=True)
RATES = (AMONG_POSITIVE, AMONG_NEGATIVE, MISSED, FALSE_ALARMS)
