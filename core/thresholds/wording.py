"""A model's rules as sentences about the user's own outcome, for reports and summaries."""

from decimal import Decimal
from typing import NamedTuple, Self

from logitd.core.data.outcome import Classes
from logitd.core.data.spelling import plain
from logitd.core.threshold_options import Band, Costs
from logitd.core.thresholds.rates import Rate


def exact(value: float | None) -> str:
    """A threshold, with every digit that it has."""
    if value is None:
        return "off"
    return (
        f"{Decimal(repr(value)).normalize():f}" if abs(value) > 1e-9 or not value else repr(value)
    )


def exact_percent(share: float) -> str:
    """A target or a confidence, as it was asked for."""
    return f"{(100 * Decimal(repr(share))).normalize():f}%"


class Wording(NamedTuple):
    """Each class in words, such as "default = yes"."""

    negative: str
    positive: str

    @classmethod
    def of(cls, classes: Classes, target: object) -> Self:
        column = target if isinstance(target, str) else "outcome"
        return cls(*(f"{column} = {name}" for name in classes.names))

    def share(self, rate: Rate, amount: str) -> str:
        wronged = getattr(self, rate.wronged)
        if rate.is_of_class:
            return f"{amount} of the rows with {wronged} are labelled {rate.label}"
        return f"{amount} of the rows labelled {rate.label} have {wronged}"

    def claim(self, rate: Rate, target: float) -> str:
        return self.share(rate, f"At most {exact_percent(target)}")

    def rule(self, band: Band | None, costs: Costs | None, capacity: float | None) -> list[str]:
        sentences = [self._band(band)] if band else []
        if costs:
            sentences.append(
                f"A row with {self.positive} that is labelled negative costs "
                f"{_cost(costs.false_negative)}, one with {self.negative} that is labelled "
                f"positive costs {_cost(costs.false_positive)}, and sending a row to a person "
                f"costs {_cost(costs.undecided)}."
            )
        if costs and costs.columns and not band:
            sentences.append("Each row gets the label of its own least expected cost.")
        if capacity is not None:
            sentences.append(
                f"At most {exact_percent(capacity)} of new rows are meant to go to a person: those "
                + ("on which one saves the most." if costs else "that are the most doubtful.")
            )
        return sentences

    def _band(self, band: Band) -> str:
        up = f"A row is positive where the chance of {self.positive} is {exact(band.up)} or more"
        down = f"negative below {exact(band.down)}"
        if band.up is None:
            up = "No row is labelled positive"
            down = f"a row is negative where the chance of {self.positive} is below "
            down += exact(band.down)
        if band.down is None:
            down = "no row is labelled negative"
        return f"{up}; {down}; any other is undecided."


def _cost(cost: float | str) -> str:
    return f"its {cost}" if isinstance(cost, str) else f"{plain(float(cost)):,}"
