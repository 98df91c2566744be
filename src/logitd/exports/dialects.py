"""What differs between the SQL engines."""

import math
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


class Dialect:
    """PostgreSQL's, which the others depart from."""

    least, greatest = "LEAST", "GREATEST"
    #: Keeps the planner from pasting a layer's expressions into each place that uses them.
    fence = "OFFSET 0"

    def text(self, value: str) -> str:
        if "\\" not in value:
            return "'{}'".format(value.replace("'", "''"))
        # It then means the same whatever standard_conforming_strings is.
        return "E'{}'".format(value.replace("\\", "\\\\").replace("'", "''"))

    def by_text(self, value: str, codes: Mapping[str, int], otherwise: str, depth: int = 0) -> str:
        """Many texts are told apart letter by letter, which needs no order of them."""
        codes = {key: code for key, code in codes.items() if "\0" not in key}
        if len(codes) <= _FLAT_TEXTS or depth == _MOST_NESTED:
            return case(((self.text(key), str(at)) for key, at in codes.items()), otherwise, value)
        ends = zip(min(codes), max(codes), strict=False)
        length = 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], ends))
        by_start = defaultdict[str, dict[str, int]](dict)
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

    def as_number(self, column: str, *, takes_text: bool) -> str:
        """Null for a gap, and infinite for a cell that is no number."""
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"

    def lower(self, text: str) -> str:
        """Of ASCII letters alone, since engines and locales differ on the others."""
        return f"translate({text}, '{ascii_uppercase}', '{ascii_lowercase}')"

    def select(self, table: str, layers: list[Layer], results: Layer) -> str:
        names = ", ".join(f"r.{name}" for name in results)
        lateral = f"LATERAL (\n{self._of_one_row(layers, results)}\n) AS r"
        return f"SELECT {ROW}.*, {names}\nFROM {table} AS {ROW} CROSS JOIN {lateral}"

    def _of_one_row(self, layers: list[Layer], results: Layer) -> str:
        inner = f"  SELECT {_listed(layers[0])} {self.fence}"
        for layer in layers[1:]:
            inner = (
                f"  SELECT *,\n    {_listed(layer)}\n  FROM (\n{inner}\n  ) AS layer {self.fence}"
            )
        return f"  SELECT {_listed(results)}\n  FROM (\n{inner}\n  ) AS layer"


class _WithPlainText(Dialect):
    def text(self, value: str) -> str:
        return "'{}'".format(value.replace("'", "''"))


class _DuckDb(_WithPlainText):
    def select(self, table: str, layers: list[Layer], results: Layer) -> str:
        """A lateral join would be slow here, and would lose the rows' order."""
        source = f"{table} AS {ROW}"
        for layer in layers:
            source = f"(\n  SELECT *,\n    {_listed(layer)}\n  FROM {source}\n) AS layer"
        helpers = ", ".join(name for layer in layers for name in layer)
        return f"SELECT * EXCLUDE ({helpers}),\n    {_listed(results)}\nFROM {source}"


class _Sqlite(_WithPlainText):
    least, greatest, fence = "min", "max", "LIMIT -1 OFFSET 0"

    def as_number(self, column: str, *, takes_text: bool) -> str:
        """A cast would make 0 of any text."""
        is_number = (
            f"{column} = CAST({column} AS NUMERIC)"
            if takes_text
            else f"typeof({column}) IN ('integer', 'real')"
        )
        gap = f"{column} IS NULL OR {column} = ''"
        return case([(gap, "NULL"), (is_number, f"CAST({column} AS REAL)")], "1e999")

    def days(self, day: str) -> str:
        return f"CAST(julianday({day}) - 2440587.5 AS INTEGER)"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def select(self, table: str, layers: list[Layer], results: Layer) -> str:
        """With no lateral join, each result is a subquery of its own."""
        columns = (
            f"(\n{self._of_one_row(layers, {name: result})}\n) AS {name}"
            for name, result in results.items()
        )
        return f"SELECT {ROW}.*, {', '.join(columns)}\nFROM {table} AS {ROW}"


DIALECTS: dict[DialectName, Dialect] = {
    "duckdb": _DuckDb(),
    "postgresql": Dialect(),
    "sqlite": _Sqlite(),
}
