"""Self-contained HTML reports, and their plots one by one."""

from datetime import UTC, datetime

import jinja2

from logitd.core.errors import listed
from logitd.core.evaluation.crossval import CrossValidation
from logitd.core.features.terms import Category, Product, Spline, Term
from logitd.core.model.document import Model
from logitd.core.model.effects import effects_of
from logitd.core.model.evaluate import Evaluation
from logitd.core.thresholds.wording import Wording
from logitd.exports.scorecard import Scale, Scorecard, is_made_of_bins, scorecard_of
from logitd.service.refusals import refusal
from logitd.service.report.canvas import Plot
from logitd.service.report.cv_plots import cv_plots
from logitd.service.report.effect_plots import effect_plots
from logitd.service.report.evaluation_plots import evaluation_plots, shift_plots
from logitd.service.report.formats import FILTERS
from logitd.service.report.model_plots import model_plots
from logitd.service.storage.identity import Identity

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("logitd.service.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(FILTERS)
_templates.globals["wording"] = Wording.of


def model_report(identity: Identity, model: Model) -> bytes:
    effects = effects_of(model)
    curves, inputs = effect_plots(model, effects), model.scoring.layout.inputs
    is_additive = model.report.estimator == "additive"
    if not is_additive:
        splines = {term.column for term in model.scoring.terms if isinstance(term, Spline)}
        splines |= {name for each in inputs.deriving for name in each.unwatched}
        drawn = zip(curves, (each for each in effects.effects if each.bins), strict=False)
        for plot in [plot for plot, effect in drawn if splines.isdisjoint(effect.inputs)]:
            del curves[plot]
    references = {
        term.column: inputs.categories[term.column].levels[0]
        for term in model.scoring.terms
        if isinstance(term, Category) and term.has_reference
    }
    page = _templates.get_template("model.html")
    return page.render(
        identity=identity,
        result=model.summary,
        references=references,
        curved={
            name for term in filter(_has_spline, model.scoring.terms) for name in term.names(inputs)
        },
        plots=model_plots(model),
        effects=effects if is_additive else None,
        curves=curves,
        card=scorecard_of(model, Scale()) if is_made_of_bins(model) else None,
    ).encode()


def _has_spline(term: Term) -> bool:
    members = term.members if isinstance(term, Product) else [term]
    return any(isinstance(each, Spline) for each in members)


def scorecard_page(identity: Identity, model: Model, card: Scorecard) -> bytes:
    page = _templates.get_template("printed_card.html")
    return page.render(identity=identity, result=model.summary, card=card).encode()


def cv_report(result: CrossValidation, ended: float) -> bytes:
    """The date is no part of the result, which is the same for the same seed."""
    page, date = _templates.get_template("cv.html"), datetime.fromtimestamp(ended, UTC).isoformat()
    return page.render(result=result, date=date, plots=cv_plots(result)).encode()


def evaluation_report(result: Evaluation) -> bytes:
    page = _templates.get_template("evaluation.html")
    return page.render(
        result=result, plots=evaluation_plots(result), shifts=shift_plots(result.drift)
    ).encode()


def evaluation_plot(result: Evaluation, name: str) -> bytes:
    return _one_of(evaluation_plots(result), name)


def model_plot(model: Model, name: str) -> bytes:
    is_effect = name.startswith("effect_")
    return _one_of(
        effect_plots(model, effects_of(model)) if is_effect else model_plots(model), name
    )


def cv_plot(result: CrossValidation, name: str) -> bytes:
    return _one_of(cv_plots(result), name)


def _one_of(plots: dict[str, Plot], name: str) -> bytes:
    if name not in plots:
        raise refusal(404, "not_found", f"this report has only the plots {listed(plots)}", "plot")
    return plots[name].svg().encode()
