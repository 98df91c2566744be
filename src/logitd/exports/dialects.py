"""What differs between the SQL engines."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

from logitd.core.errors import InputError, quoted

DialectName = Literal["duckdb", "postgresql", "sqlite"]
#: Named expressions, each of which may use those of the layers before it.
Layer = dict[str, str]
ROW = "t"
#: The name of an expression in a layer.
_HELPER = re.compile(r"\b_logitd_\w+")
_FLAT_BRANCHES, _FLAT_TEXTS, _MOST_NESTED = 40, 100, 8


def number(value: float) -> str:
    """With an exponent, so that no engine takes it for a decimal."""
    text = repr(float(value))
    text += "" if "e" in text else "e0"
    return f"({text})" if text[0] == "-" else text


def identifier(name: str) -> str:
    if not name or "\0" in name:
        raise InputError(f"SQL has no way to write the name {quoted(name)}", "table")
    return '"{}"'.format(name.replace('"', '""'))


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", of: str = "") -> str:
    written = " ".join(f"WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE {of + ' ' if of else ''}{written} ELSE {otherwise} END" if written else otherwise


def by_number(value: str, results: Mapping[int, str], otherwise: str) -> str:
    """Many branches are nested, so that a row passes through few of them."""
    keys = sorted(results)
    if len(keys) <= _FLAT_BRANCHES:
        return case(((str(key), results[key]) for key in keys), otherwise, value)
    step = math.ceil(len(keys) / _FLAT_BRANCHES)
    runs = (keys[at : at + step] for at in range(0, len(keys), step))
    nested = ((f"{value} <= {run[-1]}", {key: results[key] for key in run}) for run in runs)
    return case(((test, by_number(value, own, otherwise)) for test, own in nested), otherwise)


def ascii_lower(text: str) -> str:
    return text.encode().lower().decode()


def joined_by(operator: str, parts: Sequence[str], empty: str) -> str:
    """In brackets of a few dozen, since engines limit an expression's depth."""
    while len(parts) > 30:
        parts = [
            f"({joined_by(operator, parts[at : at + 30], empty)})"
            for at in range(0, len(parts), 30)
        ]
    return f"\n      {operator} ".join(parts) or empty


def _listed(layer: Layer) -> str:
    return ",\n    ".join(f"{expression} AS {name}" for name, expression in layer.items())


def _selections(layers: list[Layer], results: Layer) -> list[list[str]]:
    """For each layer, only what a later one uses: engines limit the columns of a SELECT."""
    selections, needed = [], set(_HELPER.findall(" ".join(results.values())))
    for at, layer in reversed(list(enumerate(layers))):
        own = {name: expression for name, expression in layer.items() if name in needed}
        carried = [name for earlier in layers[:at] for name in earlier if name in needed]
        if own:
            selections.append([*carried, _listed(own)])
        needed.update(_HELPER.findall(" ".join(own.values())))
    return selections[::-1]


class Dialect:
    """PostgreSQL's, which the others depart from."""

    least, greatest = "LEAST", "GREATEST"
    #: Keeps the planner from pasting a layer's expressions into each place that uses them.
    fence = "OFFSET 0"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"

    def text(self, value: str) -> str:
        if "\\" not in value:
            return "'{}'".format(value.replace("'", "''"))
        # It then means the same whatever standard_conforming_strings is.
        return "E'{}'".format(value.replace("\\", "\\\\").replace("'", "''"))

    def by_text(
        self, value: str, codes: Mapping[str, int | str], otherwise: str, depth: int = 0
    ) -> str:
        """Many texts are told apart letter by letter, which needs no order of them."""
        codes = {key: code for key, code in codes.items() if "\0" not in key}
        if len(codes) <= _FLAT_TEXTS or depth == _MOST_NESTED:
            return case(((self.text(key), str(at)) for key, at in codes.items()), otherwise, value)
        ends = zip(min(codes), max(codes), strict=False)
        length = 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], ends))
        by_start = defaultdict[str, dict[str, int | str]](dict)
        for key, code in codes.items():
            by_start[key[:length]][key] = code
        nested = (
            (self.text(start), self.by_text(value, own, "NULL", depth + 1))
            for start, own in by_start.items()
        )
        found = case(nested, "NULL", f"substr({value}, 1, {length})")
        return found if depth else f"COALESCE({found}, {otherwise})"

    def days(self, day: str) -> str:
        """Since 1970, of text such as 2024-01-31."""
        return f"(CAST({day} AS DATE) - DATE '1970-01-01')"

    def is_number(self, column: str) -> str:
        """By its type."""
        types = "'smallint', 'integer', 'bigint', 'real', 'double precision', 'numeric'"
        return f"pg_typeof({column}) = ANY (CAST(ARRAY[{types}] AS regtype[]))"

    def is_boolean(self, column: str) -> str:
        return f"pg_typeof({column}) = CAST('boolean' AS regtype)"

    def is_instant(self, column: str) -> str:
        """Whether its type forgets the zone that a time was written in."""
        return f"pg_typeof({column}) = CAST('timestamptz' AS regtype)"

    def spells_number(self, text: str) -> str:
        return f"{text} ~ '^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9][0-9]?)?$'"

    def as_number(self, column: str) -> str:
        """By way of text, since a cast from a boolean is refused even where it is never reached."""
        value = f"CAST(CAST({column} AS TEXT) AS DOUBLE PRECISION)"
        return f"NULLIF({value}, CAST('NaN' AS DOUBLE PRECISION))"

    def lower(self, text: str) -> str:
        """Of ASCII letters alone, since engines and locales differ on the others."""
        return f"translate({text}, '{ascii_uppercase}', '{ascii_lowercase}')"

    def select(self, table: str, kept: list[str], layers: list[Layer], results: Layer) -> str:
        """`kept` are the table's columns to give, or none for all."""
        names = ", ".join([*(kept or [f"{ROW}.*"]), *(f"r.{name}" for name in results)])
        lateral = f"LATERAL (\n{self._of_one_row(layers, results)}\n) AS r"
        return f"SELECT {names}\nFROM {table} AS {ROW} CROSS JOIN {lateral}"

    def _of_one_row(self, layers: list[Layer], results: Layer) -> str:
        source = ""
        for columns in _selections(layers, results):
            source = f"\n  FROM (\n  SELECT {', '.join(columns)}{source} {self.fence}\n  ) AS layer"
        return f"  SELECT {_listed(results)}{source}"


class _WithPlainText(Dialect):
    def text(self, value: str) -> str:
        return "'{}'".format(value.replace("'", "''"))


class _DuckDb(_WithPlainText):
    def is_number(self, column: str) -> str:
        return f"regexp_matches(typeof({column}), '^(DOUBLE|FLOAT|DECIMAL|U?[A-Z]*INT(EGER)?$)')"

    def is_boolean(self, column: str) -> str:
        return f"typeof({column}) = 'BOOLEAN'"

    def is_instant(self, column: str) -> str:
        return f"typeof({column}) = 'TIMESTAMP WITH TIME ZONE'"

    def spells_number(self, text: str) -> str:
        return f"TRY_CAST({text} AS DOUBLE) IS NOT NULL"

    def as_number(self, column: str) -> str:
        return f"NULLIF(TRY_CAST({column} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def select(self, table: str, kept: list[str], layers: list[Layer], results: Layer) -> str:
        """A lateral join would be slow here, and would lose the rows' order."""
        source = f"{table} AS {ROW}"
        for layer in layers:
            source = f"(\n  SELECT *,\n    {_listed(layer)}\n  FROM {source}\n) AS {ROW}"
        helpers = ", ".join(name for layer in layers for name in layer)
        renamed = ", ".join(f"{name} AS {name}_1" for name in results)
        own = ", ".join(kept) or f"* EXCLUDE ({helpers}) RENAME ({renamed})"
        return f"SELECT {own},\n    {_listed(results)}\nFROM {source}"


class _Sqlite(_WithPlainText):
    least, greatest, fence, infinity = "min", "max", "LIMIT -1 OFFSET 0", "1e999"

    def is_number(self, column: str) -> str:
        return f"typeof({column}) IN ('integer', 'real')"

    def is_boolean(self, column: str) -> str:
        return "FALSE"

    is_instant = is_boolean

    def spells_number(self, text: str) -> str:
        """A cast would make 0 of any other text."""
        return f"{text} = CAST({text} AS NUMERIC)"

    def as_number(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def days(self, day: str) -> str:
        return f"CAST(julianday({day}) - 2440587.5 AS INTEGER)"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def select(self, table: str, kept: list[str], layers: list[Layer], results: Layer) -> str:
        """With no lateral join, each result is a subquery of its own."""
        columns = [
            f"(\n{self._of_one_row(layers, {name: result})}\n) AS {name}"
            for name, result in results.items()
        ]
        if kept:
            return f"SELECT {', '.join([*kept, *columns])}\nFROM {table} AS {ROW}"
        # Of a subquery's columns with one name, the first keeps it.
        return f"SELECT * FROM (SELECT {', '.join(columns)}, {ROW}.*\nFROM {table} AS {ROW})"


DIALECTS: dict[DialectName, Dialect] = {
    "duckdb": _DuckDb(),
    "postgresql": Dialect(),
    "sqlite": _Sqlite(),
}
