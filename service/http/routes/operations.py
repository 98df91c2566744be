"""Health, metrics, and the page."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from logitd.service.http.openapi import refusals, reply
from logitd.service.http.runtime import runtime_of
from logitd.service.ledger.gauges import ledger_gauges
from logitd.service.messages.replies import Health
from logitd.service.refusals import refusal
from logitd.service.storage.errors import UnavailableError
from logitd.service.telemetry import metrics

router = APIRouter(tags=["Operations"], responses=refusals())
_SCRAPE_SECONDS = 3
# A ledger's status may be this old.
_LEDGER_SECONDS = 1
_PAGE = Path(__file__).parents[2] / "page"
_PAGE_FILES = {each.name for each in _PAGE.iterdir()}
_PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "cache-control": "no-cache",
}


@router.get("/health")
async def health(request: Request) -> Health:
    """200 as long as the service predicts, which it does for a while with the store down."""
    registry = runtime_of(request).registry
    registry.check_fresh()
    return Health(status="ok" if registry.health.is_up else "degraded")


@router.get("/health/ready")
async def ready(request: Request) -> Health:
    """200 only if the served versions are loaded, and the store takes reads and writes."""
    runtime_of(request).check_ready()
    if not runtime_of(request).registry.health.is_up:
        raise UnavailableError("the model store is unavailable")
    return Health(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: reply("For Prometheus", None, "text/plain")},
)
async def prometheus_metrics(request: Request) -> Response:
    runtime = runtime_of(request)
    await runtime.measure()
    snapshot, registry = await asyncio.to_thread(metrics.Snapshot), runtime.registry
    # The store knows of deletions by any replica. Metrics matter most when it is down, though.
    is_up = registry.health.is_up and not registry.stale_seconds()
    try:
        async with asyncio.timeout(_SCRAPE_SECONDS):
            if is_up and (counted := snapshot.named_versions()):
                snapshot.forget(counted - await registry.read(registry.store.named_versions))
            if is_up:
                await runtime.drift.save_if_quick()
                await runtime.gauges.refresh()
                await runtime.ledgers.judge(_LEDGER_SECONDS)
    except (UnavailableError, TimeoutError) as error:
        # Readings that are slow to work out stay current for a while, unless the store is silent.
        is_up = isinstance(error, TimeoutError) and not registry.stale_seconds()
    content = await asyncio.to_thread(snapshot.text) + runtime.gauges.text(store_is_up=is_up)
    content += ledger_gauges([status for status, _ in runtime.ledgers.statuses.values()])
    return Response(content, media_type="text/plain; version=0.0.4")


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(_PAGE / "index.html", headers=_PAGE_HEADERS)


@router.get("/review", include_in_schema=False)
async def review_page() -> Response:
    return FileResponse(_PAGE / "review.html", headers=_PAGE_HEADERS)


@router.get("/page/{file}", include_in_schema=False)
async def page_file(file: str) -> Response:
    if file not in _PAGE_FILES:
        raise refusal(404, "not_found", "the page has no such file", "file")
    return FileResponse(_PAGE / file, headers=_PAGE_HEADERS)
