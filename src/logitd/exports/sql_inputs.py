"""A model's inputs in SQL: their values, and the conditions under which a row is in doubt."""

import math
from collections.abc import Sequence
from string import ascii_lowercase, digits

from logitd.core.data.reading import PERCENT
from logitd.core.data.rounding import in_any_precision
from logitd.core.data.spelling import gap_numbers, level_key, spelled
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs import UNKNOWN, CategoryInput, NumberInput
from logitd.core.features.inputs.dates import DatesInput
from logitd.core.features.inputs.many_levels import ManyLevelsInput
from logitd.core.features.terms import Shape
from logitd.core.model.scoring import Scoring
from logitd.exports.dialects import Dialect, Layer, ascii_lower, case, number
from logitd.exports.sql_cells import SqlCells
from logitd.exports.sql_derived import date_features, level_features

# Past this, a product of inputs could overflow, which PostgreSQL makes an error of.
_LARGEST, _LARGEST_DOUBLE = 1e70, 1.7976931348623157e308
# Underflow is an error there too, so a value below this share of its column's size is taken for 0.
_SMALLEST = 1e-50
# Text of only these is its own key, once it is in lower case.
_PLAIN_LETTERS = ascii_lowercase + digits + "_-"
_LAYERS = 6
_TRUTH_SPELLINGS = (
    "true",
    "false",
    "1",
    "0",
    "1.0",
    "0.0",
    "na",
    "n/a",
    "nan",
    "null",
    "none",
    "?",
)


class SqlInputs:
    def __init__(self, model: Scoring, dialect: Dialect) -> None:
        self.inputs, self._model, self.dialect = model.layout.inputs, model, dialect
        self._gap_keys = sorted({level_key(spelled(gap)) for gap in model.reading.gaps})
        self._cells = SqlCells(dialect, self.gap_spellings(), model.reading.decimal)
        self._multiplied = {
            name for term in model.terms if not isinstance(term, Shape) for name in term.columns
        }
        self._helpers = {name: f"_logitd_{at}" for at, name in enumerate(self.inputs.names, 1)}
        #: Only the first layer can name the table's own columns. Each other uses those before it.
        self.layers: list[Layer] = [{} for _ in range(_LAYERS)]
        #: For each derived feature, its expression.
        self._derived: dict[str, str] = {}
        self.unscored: list[str] = []
        self.withheld: list[str] = []
        for each in model.inputs:
            if not hasattr(self, f"_add_{each.kind}"):
                message = f"SQL can't score the {each.kind} in {quoted(each.name)}"
                raise InputError(f"{message}: call /predict, or fit without it", "model_id")
            getattr(self, f"_add_{each.kind}")(each)

    def value(self, name: str) -> str:
        """A number, null for a gap; or a level's code, which is negative for none."""
        return self._helpers[name]

    def filled(self, name: str) -> str:
        fill = self.inputs.numbers[name].fill
        return self.value(name) if fill is None else f"COALESCE({self.value(name)}, {number(fill)})"

    def offset(self, column: str) -> str:
        self.layers[0]["_logitd_offset"] = self._cells.number(column)
        self.unscored.append(f"COALESCE(abs(_logitd_offset) > {number(_LARGEST)}, TRUE)")
        return "_logitd_offset"

    def cost(self, column: str) -> str:
        """Null where the row has none."""
        cell = self.define(1, self._number_or_gap(column, _SMALLEST))
        usable = f"{cell} BETWEEN 0 AND {number(_LARGEST_DOUBLE)}"
        return self.define(2, case([(usable, cell)], "NULL"))

    def doubt(self, condition: str, *, is_scorable: bool) -> None:
        if not is_scorable:
            self.unscored.append(condition)
        elif self._model.outside == "withhold":
            self.withheld.append(condition)

    def define(self, depth: int, expression: str) -> str:
        """Gives the name that later layers know it by."""
        name = f"_logitd_{depth}_{len(self.layers[depth])}"
        self.layers[depth][name] = expression
        return name

    def text_of(self, column: str, levels: Sequence[str] = ()) -> str:
        return self._cells.level(column, levels)

    def gap_spellings(self) -> list[str]:
        wholes = (f"{key}.0" for key in self._gap_keys if key.lstrip("-").isdigit())
        return ["", *self._gap_keys, *wholes, *(f"{key}." for key in self._gap_keys)]

    def _depth(self, feature: str) -> int:
        return _LAYERS - 2 if feature in self._derived else 0

    def _add_dates(self, each: DatesInput) -> None:
        self._derived |= date_features(each, self, self.dialect)

    def _add_many_levels(self, each: ManyLevelsInput) -> None:
        self._derived |= level_features(each, self, self.dialect)

    def _number_or_gap(self, name: str, smallest: float, *, takes_truths: bool = False) -> str:
        """For the second layer."""
        cell, branches = self.define(0, self._cells.number(name, takes_truths=takes_truths)), []
        if codes := list(filter(math.isfinite, gap_numbers(self._model.reading.gaps))):
            branches.append((f"{cell} IN ({', '.join(map(number, codes))})", "NULL"))
        if smallest:
            branches.append((f"abs({cell}) < {number(smallest)}", number(0)))
        return case(branches, cell)

    def _add_number(self, each: NumberInput) -> None:
        value, (low, high) = self.value(each.name), each.supported
        if each.name in self._derived:
            self.layers[self._depth(each.name)][value] = self._derived[each.name]
        else:
            smallest = _SMALLEST * min(max(-low, high), 1) if each.name in self._multiplied else 0
            is_share = not each.range or 0 <= each.range[0] <= each.range[1] <= 1
            self.layers[1][value] = self._number_or_gap(each.name, smallest, takes_truths=is_share)
        largest = _LARGEST_DOUBLE if each.takes_unknown else max(_LARGEST, -low, high)
        self.doubt(f"abs({value}) > {number(largest)}", is_scorable=False)
        if each.fill is None and each.gaps != "binned":
            self.doubt(f"{value} IS NULL", is_scorable=each.gaps == "withheld")
        at = self.inputs.position[each.name]
        lowest, highest = (
            number(float(end[0, at])) for end in (self.inputs.lowest, self.inputs.highest)
        )
        outside = f"{value} NOT BETWEEN {lowest} AND {highest}"
        if each.has_two_values and self.inputs.between is not None:
            above, below = self.inputs.between[:, 0, at].tolist()
            outside = f"({outside} OR ({value} > {number(above)} AND {value} < {number(below)}))"
        if each.special:
            outside += f" AND NOT {is_among(value, each.special)}"
        self.doubt(outside, is_scorable=True)
        if self._model.reading.units.get(each.name) == PERCENT and each.range:
            as_fraction = f"100 * {value} BETWEEN {number(low)} AND {number(high)}"
            odd = (
                f"abs({value}) <= 1 AND {value} NOT BETWEEN {' AND '.join(map(number, each.range))}"
            )
            self.doubt(f"{value} <> 0 AND ({as_fraction} OR {odd})", is_scorable=False)

    def _add_category(self, each: CategoryInput) -> None:
        dialect, code = self.dialect, self.value(each.name)
        depth, gap, gaps = self._depth(each.name), each.codes([])[0], self.gap_spellings()
        cell = self._derived.get(each.name) or self.text_of(each.name, each.levels)
        text, lower = self.define(depth, cell), self.define(depth, dialect.lower(cell))
        loose = {
            key: found for key in _spellings(each) if (found := each.loose_code(key)) != UNKNOWN
        }
        loose |= dict.fromkeys(gaps, gap)
        exact = {
            level: at for at, level in enumerate(each.levels) if ascii_lower(level) not in loose
        }
        unknown = str(UNKNOWN)
        if self._model.outside == "decide":
            # The service might know this spelling, and would then give another probability.
            is_odd = f"ltrim({lower}, '{_PLAIN_LETTERS}') <> ''"
            unknown = case([(is_odd, str(UNKNOWN - 1))], unknown)
            self.withheld.append(f"{code} < {UNKNOWN}")
        by_text = dialect.by_text(text, exact, unknown)
        self.layers[depth + 1][code] = dialect.by_text(lower, loose, by_text)
        self.doubt(f"{code} < 0", is_scorable=each.takes_unknown)


def is_among(value: str, codes: list[float]) -> str:
    return f"{value} IN ({', '.join(map(number, in_any_precision(codes)))})"


def _spellings(category: CategoryInput) -> list[str]:
    """In lower case, those that an engine may give a level: a whole number may end in `.0`."""
    keys = [level_key(level) for level in category.levels]
    wholes = [f"{key}.0" for key in keys if key.lstrip("-").isdigit()]
    abbreviations = [f"{key}." for key in keys if "." in key]
    return [*map(ascii_lower, category.levels), *keys, *wholes, *abbreviations, *_TRUTH_SPELLINGS]
