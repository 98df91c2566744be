"""A real logitd for the tests."""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import pytest

from benchmarks.servers import bare_connection
from benchmarks.servers import free_port as free_port

PROGRAM = str(Path(sys.executable).with_name("logitd"))
TINY = {"X": [[0]] * 10 + [[1]] * 10, "y": [1] * 2 + [0] * 8 + [1] * 7 + [0] * 3}
#: A fit that goes on for minutes.
ENDLESS = TINY | {
    "solver": {"name": "gradient_descent", "steps": [1e-9] * 100, "max_iter": 10**6, "tol": 0}
}
AS_JOB = {"prefer": "respond-async"}


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)
    return found


def need(program, name):
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return program


def clean_environment(**settings):
    # Without stored bytecode, every server and worker would compile the project anew.
    unwanted = ("LOGITD_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return kept | {f"LOGITD_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    def __init__(self, folder, **settings):
        self.log = Path(tempfile.mkstemp(dir=folder, suffix=".log")[1])
        environment = clean_environment(**{"port": 0} | settings) | {"XDG_DATA_HOME": str(folder)}
        with self.log.open("w") as log:
            self.process = psutil.Popen([PROGRAM, "serve"], env=environment, stderr=log, cwd=folder)
        port = eventually(lambda: re.search(r"serving on http://\S+:(\d+) ", self.log.read_text()))[
            1
        ]
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.get, self.post = self.client.get, self.client.post
        self.put, self.delete = self.client.put, self.client.delete
        assert self.get("/health").status_code == 200

    def send(self, path, file=None, **fields):
        """As JSON, or with `file` as an upload."""
        if file is None:
            return self.post(path, json=fields)
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        return self.post(path, files={"file": ("table", file)}, data=form)

    def ok(self, path, file=None, **fields):
        response = self.send(path, file, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def refused(self, path, file=None, status=422, **fields):
        """The refusal's words."""
        response = self.send(path, file, **fields)
        assert response.status_code == status, response.text[:300]
        assert len(response.content) < 2_000
        return " ".join(detail["msg"] for detail in response.json()["detail"])

    def job(self, request, path="/fit"):
        response = self.post(path, json=request, headers=AS_JOB)
        assert response.status_code == 202, response.text
        return response.headers["location"]

    def wait_for(self, job, *statuses):
        return eventually(lambda: (found := self.get(job).json())["status"] in statuses and found)

    def connect(self, first=b""):
        return bare_connection(self.client.base_url.port, first)

    def metric(self, series):
        found = re.search(rf"^{re.escape(series)} (.*)", self.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else None

    def is_ready(self):
        return self.get("/health/ready").status_code == 200

    def logs(self, words):
        return eventually(lambda: words in self.log.read_text())

    def workers(self):
        return [each for each in self.process.children(recursive=True) if is_alive(each)]

    def stop(self):
        self.client.close()
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait(60)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def shared_server(**settings):
    """A fixture for one server that the tests of a file share."""

    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        server = Server(tmp_path_factory.mktemp("shared"), **settings)
        yield server
        server.stop()

    return fixture
