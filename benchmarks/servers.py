"""Start the servers that are compared, each on a free loopback port."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass
class Server:
    port: int
    process: psutil.Process
    seconds_to_ready: float

    def call(
        self,
        path: str,
        body: bytes | None = None,
        media_type: str = "application/json",
        **headers: str,
    ) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(
            "GET" if body is None else "POST", path, body, {"content-type": media_type, **headers}
        )
        response = connection.getresponse()
        content = response.read()
        if response.status not in (200, 201):
            raise ConnectionError(content[:300])
        return content

    def ask(
        self, path: str, body: bytes | None = None, media_type: str = "application/json"
    ) -> Any:
        return json.loads(self.call(path, body, media_type))

    def memory(self) -> int:
        """Of all its processes, with the uploads that they hold in files in memory."""
        total = 0
        for process in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.Error, OSError):
                total += process.memory_info().rss
        for file in Path(f"/proc/{self.process.pid}/fd").glob("*"):
            with suppress(OSError):
                total += file.stat().st_size if "memfd" in str(file.readlink()) else 0
        return total

    def peak_memory(self, work: Callable[[], object]) -> int:
        thread, peak = threading.Thread(target=work), 0
        thread.start()
        while thread.is_alive():
            peak = max(peak, self.memory())
            time.sleep(0.002)
        return peak


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def bare_connection(port: int, first: bytes = b"") -> socket.socket:
    """For a caller that misbehaves. It takes in little of a reply that it does not read."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", port))
    with suppress(ConnectionError):  # The server may have refused it already.
        connection.sendall(first)
    return connection


def post_head(path: str, length: int, *lines: str) -> bytes:
    head = [f"POST {path} HTTP/1.1", "host: localhost", f"content-length: {length}", *lines]
    return "\r\n".join([*head, "", ""]).encode()


@contextmanager
def started(
    command: list[str], port: int, ready: str, one_core: bool = False, *, unread_log: bool = False
) -> Iterator[Server]:
    with tempfile.TemporaryFile() as file:
        log = subprocess.PIPE if unread_log else file
        began = time.perf_counter()
        process = psutil.Popen(["taskset", "-c", "0"] * one_core + command, stdout=log, stderr=log)
        server = Server(port, process, 0)
        try:
            while not server.seconds_to_ready:
                assert process.poll() is None and time.perf_counter() < began + 60, command
                with suppress(OSError):
                    server.call(ready)
                    server.seconds_to_ready = time.perf_counter() - began
                time.sleep(0.005)
            yield server
        finally:
            process.terminate()
            process.wait()


@contextmanager
def logitd(*options: str, one_core: bool = False, unread_log: bool = False) -> Iterator[Server]:
    """As shipped: with its SQLite store, its log and its metrics."""
    port, program = free_port(), str(Path(sys.executable).with_name("logitd"))
    with tempfile.TemporaryDirectory() as folder:
        command = [
            program,
            "serve",
            f"--port={port}",
            f"--store=sqlite:///{folder}/models.db",
            *options,
        ]
        with started(command, port, "/health", one_core, unread_log=unread_log) as server:
            yield server


@contextmanager
def tutorial(one_core: bool = False) -> Iterator[Server]:
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.tutorial_app:app",
        f"--port={port}",
        "--no-access-log",
    ]
    with started(command, port, "/health", one_core) as server:
        yield server


@contextmanager
def mlserver(intercept: float, slopes: list[float], one_core: bool = False) -> Iterator[Server]:
    """From the environment in MLSERVER_VENV, with all that slows it down turned off."""
    programs, port = Path(os.environ["MLSERVER_VENV"], "bin"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        make_model = (
            "import joblib, numpy as np\n"
            "from sklearn.linear_model import LogisticRegression as Model\n"
            f"m = Model(); m.intercept_, m.coef_ = np.array([{intercept}]), np.array([{slopes}])\n"
            f"m.classes_ = np.arange(2); joblib.dump(m, '{folder}/model.joblib')"
        )
        subprocess.run([programs / "python", "-c", make_model], check=True)
        tuned = {
            "parallel_workers": 0,
            "debug": False,
            "metrics_endpoint": None,
            "gzip_enabled": False,
        }
        places = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "metrics_dir": folder,
        }
        model = {
            "name": "m",
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": "model.joblib"},
        }
        Path(folder, "settings.json").write_text(json.dumps(tuned | places))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        with started(
            [str(programs / "mlserver"), "start", folder], port, "/v2/models/m/ready", one_core
        ) as server:
            yield server
