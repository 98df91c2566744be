"""The `logitd` command."""

import argparse
import os
import socket
import sys
import tempfile
from contextlib import suppress
from functools import partial

import uvicorn
from pydantic import ValidationError
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from logitd import __version__
from logitd.service.settings import PREFIX, Settings
from logitd.service.telemetry.logs import configure_logging, log

# A command line is visible to every user of the machine.
_ONLY_IN_ENVIRONMENT = {"api_key", "predict_key"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("logitd", description="Logistic regression over HTTP.")
    parser.add_argument("--version", action="version", version=__version__)
    serve = parser.add_subparsers(required=True).add_parser(
        "serve",
        help="start the service",
        epilog=f"Each option is also a variable, such as {PREFIX}PORT. "
        f"Keys are only variables: {PREFIX}API_KEY and {PREFIX}PREDICT_KEY.",
    )
    for name, field in Settings.model_fields.items():
        if name not in _ONLY_IN_ENVIRONMENT:
            default = (
                f" (default: {field.default})"
                if not field.default_factory and field.default
                else ""
            )
            action = argparse.BooleanOptionalAction if field.annotation is bool else "store"
            serve.add_argument(
                f"--{name.replace('_', '-')}", action=action, help=f"{field.description}{default}"
            )
    return parser


def main() -> None:
    options = vars(_parser().parse_args())
    # Threads go over blocks of rows instead. This must be set before NumPy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        sys.exit(
            ": ".join(
                ["logitd", *map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")]
            )
        )
    configure_logging()
    _serve(settings)


def _app(settings: Settings) -> ASGIApp:
    """Runs in each server process, which is where NumPy first loads."""
    from logitd.service.app import create_app

    configure_logging()
    return create_app(settings)


def _serve(settings: Settings) -> None:
    from logitd.service.storage.database import Database
    from logitd.service.storage.errors import CannotOpenError

    try:
        database = Database(settings.store, settings.cache_bytes)
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (CannotOpenError, OSError) as error:
        sys.exit(f"logitd: {error}")
    host = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
    log.info(
        "serving on http://%s:%s with models in %s", host, listener.getsockname()[1], database.name
    )
    config = uvicorn.Config(
        partial(_app, settings),
        factory=True,
        workers=settings.workers,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=round(settings.drain_seconds),
    )
    database.close()
    if settings.workers == 1:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        return
    with tempfile.TemporaryDirectory(prefix="logitd-metrics-") as shared:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        Multiprocess(config, sockets=[listener]).run()
