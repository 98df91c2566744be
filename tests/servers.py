"""Real servers for the tests: logitd itself, and PostgreSQL."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import pytest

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
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LOGITD_")}
    return kept | {f"LOGITD_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    def __init__(self, folder, **settings):
        self.log = Path(tempfile.mkstemp(dir=folder, suffix=".log")[1])
        environment = clean_environment(**{"port": 0} | settings) | {"XDG_DATA_HOME": str(folder)}
        with self.log.open("w") as log:
            self.process = psutil.Popen([PROGRAM, "serve"], env=environment, stderr=log, cwd=folder)
        port = eventually(
            lambda: re.search(r"serving on http://[\d.]+:(\d+)", self.log.read_text())
        )[1]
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        self._programs = Path(need(found, "PostgreSQL")).resolve().parent
        self._folder, self._port = tempfile.mkdtemp(), free_port()
        # PostgreSQL won't run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgresql://logitd:swordfish@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--username=logitd", "--auth=trust", "--no-sync", "--encoding=UTF8")
        self.start()

    def _run(self, program, *options):
        command = [self._programs / program, "-D", self._folder, *options]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self):
        if Path(self._folder, "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)
