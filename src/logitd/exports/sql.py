"""A model as one SELECT: a table's own columns, then `probability` and `label`."""

from collections.abc import Sequence

from logitd.core.model.scoring import Scoring
from logitd.core.solvers.likelihood import SATURATED
from logitd.core.thresholds.rule import Prices, Rule
from logitd.exports.dialects import DIALECTS, ROW, DialectName, case, identifier, joined_by, number
from logitd.exports.sql_inputs import SqlInputs
from logitd.exports.sql_terms import contribution

_CHANCE = "_logitd_probability"
# PostgreSQL makes an error of a product that underflows.
_LEAST_CHANCE = 1e-200


def sql_of(model: Scoring, dialect_name: DialectName, table: str, keep: Sequence[str] = ()) -> str:
    """`table` may be `schema.name`. `keep` are its columns to give, or none for all."""
    dialect = DIALECTS[dialect_name]
    sql = SqlInputs(model, dialect)
    addends = [f"CAST({number(model.intercept or 0)} AS DOUBLE PRECISION)"]
    for term, fitted in zip(model.terms, model.fitted, strict=True):
        addends += contribution(term, fitted, sql)
    if model.reading.offset:
        addends.append(sql.offset(model.reading.offset.column or "offset"))
    logit = joined_by("+", addends, "")
    bounded = (
        f"{dialect.greatest}({dialect.least}({logit}, {number(SATURATED)}), {number(-SATURATED)})"
    )
    chance = case([(joined_by("OR", sql.unscored, "FALSE"), "NULL")], f"1 / (1 + exp(-{bounded}))")
    branches = [
        (joined_by("OR", sql.withheld, "FALSE"), "'undecided'"),
        *_branches(model.rule, sql),
    ]
    layers = [*sql.layers, {_CHANCE: chance}]
    results = {"probability": _CHANCE, "label": case(branches, "'undecided'")}
    name = ".".join(map(identifier, table.split(".")))
    kept = [
        f"{ROW}.{identifier(each)} AS {identifier(each + '_1' * (each.lower() in results))}"
        for each in keep
    ]
    return dialect.select(name, kept, [layer for layer in layers if layer], results) + "\n"


def _branches(rule: Rule, sql: SqlInputs) -> list[tuple[str, str]]:
    """A cost that is null makes no condition true, which leaves its row undecided."""
    if rule.band is not None:
        cuts = ((">=", rule.band.up, "'positive'"), ("<", rule.band.down, "'negative'"))
        return [(f"{_CHANCE} {way} {number(cut)}", to) for way, cut, to in cuts if cut is not None]
    assert rule.costs is not None
    false_positive, false_negative, undecided = (
        sql.cost(own) if isinstance(own := getattr(rule.costs, name), str) else number(own)
        for name in Prices._fields
    )
    positive = f"(1 - {_CHANCE}) * {false_positive}"
    negative = f"{sql.dialect.greatest}({_CHANCE}, {number(_LEAST_CHANCE)}) * {false_negative}"
    person = f"{undecided} + {number(rule.costs.least_saving)}"
    return [
        (f"{positive} <= {negative} AND {positive} <= {person}", "'positive'"),
        (f"{negative} < {positive} AND {negative} < {person}", "'negative'"),
    ]
