import json
import re
import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from logitd.service import control_groups
from logitd.service.settings import Settings
from tests.servers import ENDLESS, PROGRAM, TINY, clean_environment, eventually, is_alive


def test_a_log_that_nobody_reads_stops_nothing():
    environment = clean_environment(port=0, store="memory")
    with subprocess.Popen([PROGRAM, "serve"], env=environment, stderr=subprocess.PIPE) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline().decode())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=20) as client:
                assert all(client.get("/health").is_success for _ in range(800))
            server.terminate()
            server.wait(20)
        finally:
            server.kill()


def logged_by(code):
    start = "import logging; from logitd.service.telemetry.logs import *; configure_logging()\n"
    result = subprocess.run([sys.executable, "-c", start + code], capture_output=True, check=True)
    return [json.loads(line) for line in result.stderr.splitlines()]


def test_an_error_of_uvicorns_keeps_its_traceback_but_not_its_message():
    code = "def faulty(): raise ValueError('a ' + 'cell')\ntry: faulty()\n"
    code += "except ValueError: logging.getLogger('uvicorn.error').exception('failed')"
    (line,) = logged_by(code)
    assert "ValueError" in line["traceback"] and "in faulty" in line["traceback"]
    assert "a cell" not in str(line)


def test_lines_that_the_log_has_no_room_for_are_counted():
    lines = logged_by("for _ in range(60_000): log_request('a', 'GET', '/', 200, 0)")
    dropped = sum(int(line["message"].split()[0]) for line in lines if "message" in line)
    assert dropped + sum("route" in line for line in lines) == 60_000


def test_work_that_outlasts_the_drain_gets_a_503(serve):
    server = serve(drain_seconds=0.1)
    job = server.job(ENDLESS)
    with ThreadPoolExecutor() as threads:
        refused = threads.submit(server.refused, "/fit", status=503, **ENDLESS)
        eventually(lambda: len(server.workers()) == 2)
        server.process.terminate()
        assert "drain_seconds" in refused.result()
    server.process.wait(20)
    assert serve().get(job).json()["error"]["status"] == 503


def test_server_processes_end_with_their_parent(serve):
    server = serve(workers=2)
    children = server.workers()
    try:
        server.process.kill()
        eventually(lambda: not any(map(is_alive, children)))
    finally:
        for child in filter(is_alive, children):
            child.kill()
    socket.create_server(("127.0.0.1", server.client.base_url.port)).close()


def test_the_variables_that_kubernetes_sets_for_a_service_are_passed_over(monkeypatch):
    for name in ("LOGITD_PORT", "LOGITD_PORT_8000_TCP"):
        monkeypatch.setenv(name, "tcp://10.0.0.11:80")
    assert Settings().port == 8000


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "500"}),
        (
            "0::/a/b",
            {
                "a/cpu.max": "150000 100000",
                "a/b/cpu.max": "max 100000",
                "a/memory.max": "max",
                "a/b/memory.max": "500",
            },
        ),
        (
            "4:memory:/a/b\n2:cpu,cpuacct:/docker/unseen\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "150000",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/docker/cpu.cfs_quota_us": "-1",
                "cpu/docker/cpu.cfs_period_us": "100000",
                "memory/a/memory.limit_in_bytes": "500",
            },
        ),
    ],
    ids=["version 2", "nested", "version 1"],
)
def test_the_limits_of_control_groups(tmp_path, groups, files):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert control_groups.core_limits(tmp_path) == [1.5]
    assert control_groups.memory_limits(tmp_path) == [500]


def test_the_documented_containers_wait_for_the_drain():
    root, fields = Path(__file__).parents[2], Settings.model_fields
    longest = 2 * fields["drain_seconds"].default + fields["store_seconds"].default
    for file, option in (
        ("docs/deployment.md", "--stop-timeout"),
        ("compose.yaml", "stop_grace_period:"),
    ):
        assert int(re.search(rf"{option} (\d+)", (root / file).read_text())[1]) > longest


def test_the_server_takes_the_open_files_that_its_connections_need(serve):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1_024, before[1]))
    try:
        server = serve(max_connections=1_000)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert server.process.rlimit(resource.RLIMIT_NOFILE)[0] > 2_000


@pytest.mark.parametrize("workers", [1, 2])
def test_labels_are_counted_by_version_until_it_is_deleted(serve, workers):
    server = serve(workers=workers)
    for version in (1, 2):
        server.ok("/fit", **TINY, name="m")
        server.ok("/predict", model_id=f"m@{version}", X=[[1]] * version)

    def counts():
        series = 'logitd_labels_total{{label="undecided",name="m",version="{}"}}'
        return [server.metric(series.format(version)) for version in (1, 2)]

    assert counts() == [1, 2]
    server.delete("/models/m@1")
    assert counts() == [None, 2]
    server.delete("/models/m")
    assert 'name="m"' not in server.get("/metrics").text


def test_gauges(serve):
    server = serve(max_running=1)
    server.ok("/fit", **TINY)
    for _ in range(3):
        server.job(ENDLESS)
    expected = {
        'tasks_running{pool="training"}': 1,
        'tasks_queued{pool="training"}': 2,
        'tasks_queued{pool="scoring"}': 0,
        "jobs": 3,
        "cache_models": 1,
        "store_up": 1,
    }
    assert {name: server.metric(f"logitd_{name}") for name in expected} == expected
    assert server.metric("logitd_cache_bytes") > 0
