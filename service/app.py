"""The application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from core.errors import InputError
from service import openapi
from service.errors import Refusal, as_refusal, refusal, worded
from service.logs import configure_logging
from service.middleware import Front, refusal_response
from service.routes import inference_protocol, jobs, models, operations, predict, training
from service.runtime import Runtime, running
from service.settings import Settings


async def _refuse(request: Request, error: Exception) -> Response:
    """FastAPI's own errors, in the shape of all others. Its default would repeat the input."""
    headers = {}
    if isinstance(error, RequestValidationError):
        error = worded(error.errors())
    elif isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        error = refusal(error.status_code, "http_error", f"{error.detail}; /docs lists the routes")
    response = refusal_response(as_refusal(error), request.scope["path"])
    response.headers.update(headers)
    return response


def create_app() -> ASGIApp:
    settings = Settings.from_environment()
    configure_logging()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
        async with running(settings) as runtime:
            yield {"runtime": runtime}

    app = FastAPI(
        title="logitd",
        version=version("logitd"),
        description="Logistic regression with three-way labels: positive, negative or undecided.",
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            [Refusal, InputError, HTTPException, RequestValidationError], _refuse
        ),
    )
    for routes in (training, predict, models, jobs, inference_protocol, operations):
        app.include_router(routes.router)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return Front(app, settings, direct={"/predict": predict.predict})
