"""What a stored model shows of itself: its effects, report and plots."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from logitd.core.model.effects import Effects
from logitd.service.http.openapi import refusals, reply
from logitd.service.http.routes.models import Reference
from logitd.service.http.routes.responses import html, json, svg
from logitd.service.http.runtime import runtime_of
from logitd.service.report.names import EffectPlot, ModelPlot
from logitd.service.workers import tasks

router = APIRouter(tags=["Models"], responses=refusals())


@router.get(
    "/models/{model_id}/report",
    response_class=Response,
    responses={200: reply("A self-contained page", None, "text/html")},
)
async def model_report(request: Request, model_id: Reference) -> Response:
    return html(await _drawn(request, model_id, None))


@router.get(
    "/models/{model_id}/plots/{plot}.svg",
    response_class=Response,
    responses={200: reply("One of the report's plots", None, "image/svg+xml")},
)
async def model_plot(
    request: Request,
    model_id: Reference,
    plot: Annotated[ModelPlot | EffectPlot, Path(examples=["roc"])],
) -> Response:
    return svg(await _drawn(request, model_id, plot))


@router.get("/models/{model_id}/effects", responses={200: reply("The effects", Effects)})
async def model_effects(request: Request, model_id: Reference) -> Response:
    """What each column, and each pair, adds to the logit, bin by bin."""
    return json(await _kept(request, model_id, "effects.json", tasks.model_effects))


async def _drawn(request: Request, reference: str, plot: str | None) -> bytes:
    return await _kept(request, reference, plot or "report", partial(tasks.model_report, plot=plot))


async def _kept(request: Request, reference: str, what: str, task: Callable[..., bytes]) -> bytes:
    runtime = runtime_of(request)
    return await runtime.registry.drawn(
        reference, what, lambda packed: runtime.reports.submit(partial(task, packed=packed))
    )
