"""Self-contained HTML reports, and their plots one by one."""

import base64

import jinja2

from core.crossval import CrossValidation
from core.errors import listed
from core.model import Model
from service.errors import refusal
from service.records import Entry
from service.report.canvas import Plot
from service.report.cv_plots import cv_plots
from service.report.model_plots import model_plots

_ESTIMATORS = {
    "mle": "Maximum likelihood",
    "firth": "Firth's penalised likelihood",
    "firth_flic": "Firth's penalised likelihood, with the intercept refitted",
    "elastic_net": "Elastic net",
}


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("service.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    number=_number,
    percent=lambda share: "–" if share is None else f"{share:.1%}",
    sentence=lambda text: text[:1].upper() + text[1:] + ".",
    base64=lambda text: base64.b64encode(text.encode()).decode(),
    estimator=_ESTIMATORS.__getitem__,
)


def model_report(entry: Entry) -> bytes:
    page = _templates.get_template("model.html")
    return page.render(
        identity=entry.identity, result=entry.model.summary, plots=model_plots(entry.model)
    ).encode()


def cv_report(result: CrossValidation) -> bytes:
    return _templates.get_template("cv.html").render(result=result, plots=cv_plots(result)).encode()


def model_plot(model: Model, name: str) -> bytes:
    return _one_of(model_plots(model), name)


def cv_plot(result: CrossValidation, name: str) -> bytes:
    return _one_of(cv_plots(result), name)


def _one_of(plots: dict[str, Plot], name: str) -> bytes:
    if name not in plots:
        raise refusal(404, "not_found", f"this report has only the plots {listed(plots)}", "plot")
    return plots[name].svg().encode()
