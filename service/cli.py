"""The `logitd` command."""

import argparse
import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from multiprocessing.process import BaseProcess
from pathlib import Path

from pydantic import ValidationError
from starlette.types import ASGIApp

from logitd import __version__
from logitd.service.settings import PREFIX, Settings
from logitd.service.telemetry.logs import configure_logging, log

# A command line is visible to every user of the machine.
_ONLY_IN_ENVIRONMENT = {"api_key", "predict_key"}
_BACKUP_COMMANDS = {
    "backup": "copy the store's models to a new file",
    "restore": "replace the store's models with a backup's",
}
# A connection may have an upload's file beside its socket. The rest is for the store and workers.
_FILES_PER_CONNECTION, _OTHER_FILES = 2, 256
# A prediction waits this long, at each of its system calls, for a thread that holds the GIL.
_TURN_SECONDS = 0.001


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("logitd", description="Logistic regression over HTTP.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command")
    serve = commands.add_parser(
        "serve",
        help="start the service",
        epilog=f"Each option is also a variable, such as {PREFIX}PORT. "
        f"Keys are in --keys-file, or in {PREFIX}API_KEY and {PREFIX}PREDICT_KEY.",
    )
    for name in Settings.model_fields:
        if name not in _ONLY_IN_ENVIRONMENT:
            _add_option(serve, name)
    for name, purpose in _BACKUP_COMMANDS.items():
        command = commands.add_parser(name, help=purpose)
        command.add_argument("file", type=Path)
        _add_option(command, "store")
        # These commands listen nowhere, so they need no key.
        command.set_defaults(allow_no_key=True)
        if name == "restore":
            purpose = "give the store the backup's schema, to go back to the release that made it"
            command.add_argument("--keep-schema", action="store_true", help=purpose)
    health = commands.add_parser("health", help="exit with 0 if the service here is healthy")
    for name in ("host", "port"):
        _add_option(health, name)
    health.set_defaults(allow_no_key=True)
    return parser


def _add_option(command: argparse.ArgumentParser, name: str) -> None:
    field = Settings.model_fields[name]
    default = f" (default: {field.default})" if not field.default_factory and field.default else ""
    action = argparse.BooleanOptionalAction if field.annotation is bool else "store"
    command.add_argument(
        f"--{name.replace('_', '-')}", action=action, help=f"{field.description}{default}"
    )


def main() -> None:
    options = vars(_parser().parse_args())
    command, file = options.pop("command"), options.pop("file", None)
    keep_schema = options.pop("keep_schema", False)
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
    if command == "serve":
        configure_logging()
        _serve(settings)
    elif command == "health":
        _check_health(settings)
    else:
        _copy_store(command, settings.store, file, keep_schema=keep_schema)


def _check_health(settings: Settings) -> None:
    # A server on :: listens for IPv4 too, and a container may have no IPv6 loopback.
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    connection = HTTPConnection(host, settings.port, timeout=4)
    try:
        connection.request("GET", "/health", headers={"host": "localhost"})
        if (status := connection.getresponse().status) != 200:
            sys.exit(f"logitd: /health answered {status}")
    except (OSError, HTTPException) as error:
        sys.exit(f"logitd: {error}")


def _copy_store(command: str, store: str, file: Path, *, keep_schema: bool) -> None:
    from logitd.service.storage.backup import back_up, restore
    from logitd.service.storage.errors import StorageError

    try:
        copy = back_up if command == "backup" else partial(restore, keep_schema=keep_schema)
        count = copy(store, file)
    except (StorageError, OSError, ValueError) as error:
        sys.exit(f"logitd: {error}")
    print(f"models copied {'to' if command == 'backup' else 'from'} {file}: {count:,}")


def _app(settings: Settings) -> ASGIApp:
    """Runs in each server process, which is where NumPy first loads."""
    # Loading makes hardly any garbage, and looking for it would take a sixth of the start.
    gc.disable()
    from logitd.service.app import create_app
    from logitd.service.serving.rehearsal import rehearse

    app = create_app(settings)
    rehearse()
    # A full collection would otherwise walk every loaded module, and stall all callers meanwhile.
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_TURN_SECONDS)
    configure_logging()
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[parent], daemon=True).start()
    return app


def _stop_after(parent: BaseProcess) -> None:
    """A server process whose parent was killed would otherwise keep the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _allow_open_files(settings: Settings) -> Settings:
    """Gives the settings with as many connections as the system has files for."""
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_PER_CONNECTION * settings.max_connections + _OTHER_FILES
    if 0 <= most < wanted:
        wanted, fitting = most, max((most - _OTHER_FILES) // _FILES_PER_CONNECTION, 1)
        log.warning("max_connections is %d, because of the limit on open files", fitting)
        settings = settings.model_copy(update={"max_connections": fitting})
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    return settings


def _serve(settings: Settings) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from logitd.service.http.keys import read_keys
    from logitd.service.storage.database import Database
    from logitd.service.storage.errors import CannotOpenError

    if sys.platform == "win32":
        sys.exit("logitd: the service runs on Linux and macOS. On Windows, use WSL or Docker")
    try:
        if settings.keys_file:
            read_keys(settings.keys_file)
        database = Database(settings.store, settings.cache_bytes, settings.store_seconds)
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server(
            (settings.host, settings.port),
            family=family,
            backlog=2048,
            dualstack_ipv6=settings.host == "::" and socket.has_dualstack_ipv6(),
        )
    except (CannotOpenError, OSError, ValueError) as error:
        sys.exit(f"logitd: {error}")
    host = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
    log.info(
        "serving on http://%s:%s with models in %s", host, listener.getsockname()[1], database.name
    )
    config = uvicorn.Config(
        partial(_app, _allow_open_files(settings)),
        factory=True,
        workers=settings.workers,
        http="logitd.service.http.connections:Connection",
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
