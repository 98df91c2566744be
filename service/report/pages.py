"""Self-contained HTML reports, and their plots one by one."""

import jinja2

from logitd.core.errors import listed
from logitd.core.evaluation.crossval import CrossValidation
from logitd.core.model.document import Model
from logitd.core.model.effects import effects_of
from logitd.core.model.evaluate import Evaluation
from logitd.service.refusals import refusal
from logitd.service.report.canvas import Plot
from logitd.service.report.cv_plots import cv_plots
from logitd.service.report.effect_plots import effect_plots
from logitd.service.report.evaluation_plots import evaluation_plots, shift_plots
from logitd.service.report.formats import FILTERS
from logitd.service.report.model_plots import model_plots
from logitd.service.storage.models import StoredModel

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("logitd.service.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(FILTERS)


def model_report(stored: StoredModel) -> bytes:
    model = stored.model
    effects = effects_of(model) if model.report.estimator == "additive" else None
    page = _templates.get_template("model.html")
    return page.render(
        identity=stored.identity,
        result=model.summary,
        plots=model_plots(model),
        effects=effects,
        effect_plots=effects and effect_plots(model, effects),
    ).encode()


def cv_report(result: CrossValidation) -> bytes:
    return _templates.get_template("cv.html").render(result=result, plots=cv_plots(result)).encode()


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
