"""The application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from logitd import __version__
from logitd.core.errors import InputError
from logitd.service.http import openapi
from logitd.service.http.access import SWAGGER_FILES
from logitd.service.http.middleware import RequestMiddleware
from logitd.service.http.routes import (
    exports,
    inference_protocol,
    jobs,
    ledger,
    lifecycle,
    models,
    operations,
    predict,
    reports,
    training,
)
from logitd.service.http.runtime import Runtime, running
from logitd.service.http.sending import refusal_response
from logitd.service.refusals import Refusal, as_refusal, refusal, worded
from logitd.service.settings import Settings
from logitd.service.storage.errors import StorageError

_ROUTERS = [
    each.router
    for each in (
        training,
        predict,
        models,
        exports,
        reports,
        lifecycle,
        ledger,
        jobs,
        inference_protocol,
        operations,
    )
]


def _allowed(path: str) -> set[str]:
    """Starlette names only the methods of the first route that has the path."""
    routes = [each for router in _ROUTERS for each in router.routes if isinstance(each, Route)]
    return {name for each in routes if each.path_regex.match(path) for name in each.methods or ()}


async def _refuse(request: Request, error: Exception) -> Response:
    """FastAPI's own errors, in the shape of all others. Its default would repeat the input."""
    headers, path = {}, request.scope["path"].removeprefix(request.scope["root_path"])
    if isinstance(error, RequestValidationError):
        error = worded(error.errors())
    elif isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        if error.status_code == 405 and (methods := _allowed(path)):
            headers["Allow"] = ", ".join(sorted(methods))
        error = refusal(error.status_code, "http_error", f"{error.detail}; /docs lists the routes")
    response = refusal_response(as_refusal(error), request.scope)
    response.headers.update(headers)
    return response


def create_app(settings: Settings) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
        async with running(settings) as runtime:
            yield {"runtime": runtime}

    app = FastAPIOffline(
        title="logitd",
        version=__version__,
        description="Logistic regression with three-way labels: positive, negative or undecided.",
        lifespan=lifespan,
        redoc_url=None,
        static_url=SWAGGER_FILES,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            [Refusal, InputError, StorageError, HTTPException, RequestValidationError], _refuse
        ),
    )
    for router in _ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return RequestMiddleware(app, settings, direct={"/predict": predict.predict})
