"""The features of dates and of large categories, in SQL."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from logitd.core.data.spelling import level_key
from logitd.core.features.inputs import MISSING, UNKNOWN
from logitd.core.features.inputs.dates import DAY, FIRST_WEEKDAY, LEVELS, DatePart, DatesInput
from logitd.core.features.inputs.many_levels import Levels, ManyLevelsInput, rows_name
from logitd.exports.dialects import (
    ROW,
    Dialect,
    ascii_lower,
    by_number,
    case,
    identifier,
    joined_by,
    number,
)


class Layers(Protocol):
    def define(self, depth: int, expression: str) -> str: ...

    def text_of(self, column: str, levels: Sequence[str] = ()) -> str: ...

    def gap_spellings(self) -> list[str]: ...

    def doubt(self, condition: str, *, is_scorable: bool) -> None: ...


class _Moment(NamedTuple):
    """Whole numbers, which are null for a gap."""

    days: str
    month: str
    hour: str
    #: Of the day, in UTC.
    seconds: str


def date_features(dates: DatesInput, sql: Layers, dialect: Dialect) -> dict[str, str]:
    moments = {name: _moment(name, sql, dialect) for name in dates.columns}
    for name in filter(dates.uses_clock, dates.columns):
        sql.doubt(f"{sql.define(0, sql.text_of(name))} LIKE '____-__-__'", is_scorable=True)
    for name in dates.columns:
        # The engine would give the hour in its session's zone, and not as it was written.
        text, is_instant = sql.text_of(name), dialect.is_instant(f"{ROW}.{identifier(name)}")
        in_doubt = f"{text} <> ''" + f" AND {text} NOT LIKE '%+00'" * (name not in dates.zoned)
        sql.doubt(sql.define(0, f"({is_instant} AND {in_doubt})"), is_scorable=False)
    return {
        each.name: _part(each, [moments[name] for name in each.of], dialect) for each in dates.parts
    }


def _moment(column: str, sql: Layers, dialect: Dialect) -> _Moment:
    """Every engine writes a date or a timestamp as ISO text. Any other text is not scored."""
    text = sql.define(0, sql.text_of(column))
    is_iso = f"({text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%')"
    gaps = ", ".join(map(dialect.text, [*sql.gap_spellings(), "na", "null"]))
    sql.doubt(f"NOT {is_iso} AND {dialect.lower(text)} NOT IN ({gaps})", is_scorable=False)
    iso = sql.define(1, case([(is_iso, text)]))
    zone = sql.define(1, f"replace(ltrim(substr({text}, 17), '0123456789:. '), ':', '')")

    def whole(of: str, start: int, condition: str = "") -> str:
        is_there = condition or f"length({of}) > {start}"
        return case([(is_there, f"CAST(substr({of}, {start}, 2) AS INTEGER)")], "0")

    ahead = f"(3600 * {whole(zone, 2)} + 60 * {whole(zone, 4)})"
    offset = case([("'+'", ahead), ("'-'", f"-{ahead}")], "0", f"substr({zone}, 1, 1)")
    second = whole(iso, 18, f"substr({iso}, 17, 1) = ':'")
    seconds = f"3600 * {whole(iso, 12)} + 60 * {whole(iso, 15)} + {second} - {offset}"
    own = (dialect.days(f"substr({iso}, 1, 10)"), whole(iso, 6), whole(iso, 12), seconds)
    return _Moment(*(sql.define(2, case([(f"{iso} IS NOT NULL", each)])) for each in own))


def _part(part: DatePart, moments: list[_Moment], dialect: Dialect) -> str:
    first, last = moments[0], moments[-1]
    if part.part in LEVELS:
        weekday = f"(({first.days} + {FIRST_WEEKDAY}) % 7 + 7) % 7"
        code = {"hours": first.hour, "weekday": weekday, "month": f"{first.month} - 1"}[part.part]
        levels = ((str(at), dialect.text(each)) for at, each in enumerate(LEVELS[part.part]))
        return case(levels, "''", code)
    days = f"CAST({last.days} - {first.days} AS DOUBLE PRECISION)"
    return {
        "hour": f"CAST({first.hour} AS DOUBLE PRECISION)",
        "whole_days": days,
        "days": f"({DAY} * {days} + {last.seconds} - {first.seconds}) / {DAY}",
    }[part.part]


def level_features(levels: ManyLevelsInput, sql: Layers, dialect: Dialect) -> dict[str, str]:
    codes, features = [_code(each, sql, dialect) for each in levels.members], {}
    addends = [f"CAST({number(0)} AS DOUBLE PRECISION)"]
    for each, code in zip(levels.large_members, codes, strict=False):
        low, high = each.rows_range
        rows = {at: str(min(own, high)) for at, own in enumerate(each.rows) if own > low}
        features[rows_name(each.column)] = by_number(code, rows, str(low))
        addends.append(_effects(code, enumerate(each.effects)))
    for pair in levels.combinations:
        (first, second), stride = pair.members, len(levels.members[pair.members[1]].levels)
        crossed = f"CAST({codes[first]} AS BIGINT) * {stride} + {codes[second]}"
        cell = sql.define(3, case([(f"{codes[first]} >= 0 AND {codes[second]} >= 0", crossed)]))
        addends.append(_effects(cell, zip(pair.cells, pair.effects, strict=True)))
    for each, code in zip(levels.large_members, codes, strict=False):
        sql.doubt(f"{code} < {UNKNOWN if each.takes_unseen else 0}", is_scorable=True)
    return {next(iter(levels.derived)): joined_by("+", addends, "")} | features


def _effects(code: str, effects: Iterable[tuple[int, float]]) -> str:
    return by_number(code, {at: number(each) for at, each in effects if each}, number(0))


def _code(member: Levels, sql: Layers, dialect: Dialect) -> str:
    """-1 for an unseen level, and -2 for a gap where training had none."""
    cell = sql.text_of(member.column, member.levels)
    exact = {each: at for at, each in enumerate(member.levels)}
    loose = {key: at for key, at in exact.items() if key == level_key(key)} | member.loose_codes()
    loose |= dict.fromkeys(sql.gap_spellings(), exact.get(MISSING, UNKNOWN - 1))
    exact = {key: at for key, at in exact.items() if loose.get(ascii_lower(key)) != at}
    text, lower = sql.define(0, cell), sql.define(0, dialect.lower(cell))
    # A whole number may come with `.0`.
    is_whole = f"{text} LIKE '%.0' AND ltrim({text}, '-0123456789') = '.0'"
    key = sql.define(1, case([(is_whole, f"substr({text}, 1, length({text}) - 2)")], lower))
    return sql.define(2, dialect.by_text(text, exact, dialect.by_text(key, loose, str(UNKNOWN))))
