"""Learn a model's terms from its training rows."""

from logitd.core.features.layout import Layout, checked_layout
from logitd.core.features.survey import Survey
from logitd.core.features.terms import KINDS
from logitd.core.features.terms.base import Term


def learn_layout(survey: Survey) -> Layout:
    limits = survey.limits
    terms: list[Term] = []
    for kind in KINDS:
        terms += list(kind.learn(survey, terms))
    # Users see each column's terms in the table's order, and then the interactions as given.
    options = survey.options
    order = [*([name] for name in survey.inputs.names), *options.interactions]
    rank = {tuple(columns): i for i, columns in enumerate(order)}
    terms.sort(key=lambda term: rank[tuple(term.columns)])
    layout = checked_layout(survey.inputs, terms, limits, intercept=options.intercept)
    if survey.parts.in_memory:
        limits.check_cells(survey.census.rows, layout.row_cells)
    return layout
