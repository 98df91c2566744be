"""A model as one SELECT: a table's own columns, then `probability` and `label`."""

from logitd.core.model.scoring import Scoring
from logitd.core.solvers.likelihood import SATURATED
from logitd.core.threshold_options import Band
from logitd.exports.dialects import DIALECTS, DialectName, case, identifier, joined_by, number
from logitd.exports.sql_inputs import SqlInputs
from logitd.exports.sql_terms import contribution


def sql_of(model: Scoring, dialect_name: DialectName, table: str) -> str:
    """Dots in `table` part its schema from its name."""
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
    layers = [*sql.layers, {"_logitd_probability": chance}]
    results = {
        "probability": "_logitd_probability",
        "label": _label(model.thresholds, sql.withheld),
    }
    name = ".".join(map(identifier, table.split(".")))
    return dialect.select(name, [layer for layer in layers if layer], results) + "\n"


def _label(band: Band, withheld: list[str]) -> str:
    branches = [(joined_by("OR", withheld, "FALSE"), "'undecided'")]
    if band.up is not None:
        branches.append((f"_logitd_probability >= {number(band.up)}", "'positive'"))
    if band.down is not None:
        branches.append((f"_logitd_probability < {number(band.down)}", "'negative'"))
    return case(branches, "'undecided'")
