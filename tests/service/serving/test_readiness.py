"""Nothing else that a server does may hold a prediction up, or fail it."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.helpers import simulate
from tests.servers import PROGRAM, TINY, clean_environment, free_port

LOADED_LATE = """
import sys
from logitd.service.serving import rehearsal
rehearsal.rehearse()
print({"pyarrow.ipc", "pyarrow.compute", "logitd.readers.column_types"} - set(sys.modules))
"""


def test_the_libraries_that_predictions_need_are_loaded_at_the_start(serve):
    assert subprocess.check_output([sys.executable, "-c", LOADED_LATE], text=True) == "set()\n"
    if sys.platform == "linux":
        assert any("libarrow" in each.path for each in serve().process.memory_maps())


def test_served_versions_are_in_memory_once_it_is_ready(serve):
    first = serve()
    for name in "aab":
        first.ok("/fit", **TINY, name=name)
    second = serve()
    assert (second.is_ready(), second.metric("logitd_cache_models")) == (True, 2)


def test_no_report_holds_up_a_row_and_each_is_drawn_once(serve):
    server = serve(max_running=1)
    for name in ("drawn", "waiting"):
        server.ok("/fit", **TINY, name=name)
    known = server.workers()
    page = server.get("/models/drawn/report").content
    (drawer,) = (each for each in server.workers() if each not in known)
    drawer.suspend()
    with ThreadPoolExecutor() as threads:
        try:
            waiting = threads.submit(server.get, "/models/waiting/report")
            row = server.ok("/predict", "x1,id\n1,a\n", model_id="drawn", keep="id", explain=1)
            assert row["probabilities"] == pytest.approx([0.7])
            assert server.ok("/predict", model_id="drawn", X=[[1]] * 200_000)["labels"]
            assert (server.get("/models/drawn/report").content, waiting.done()) == (page, False)
        finally:
            drawer.resume()
    server.delete("/models/drawn")
    assert server.get("/models/drawn/report").status_code == 404


def test_a_rollout_fails_no_prediction(api):
    X, y = simulate(1_500, 400)
    api.ok("/fit", X=X.tolist(), y=y.tolist(), name="rolled", penalty={"strength": 0.01})
    row = X[:1].tolist()
    file = ",".join(f"x{at + 1}" for at in range(400)) + "\n" + ",".join(map(str, row[0]))
    with ThreadPoolExecutor() as threads:
        for _ in range(10):
            api.ok("/models/rolled/revise", description="next")
            pooled = threads.submit(api.ok, "/predict", file, model_id="rolled")
            small = api.ok("/predict", model_id="rolled", X=row, explain=1)
            assert pooled.result()["probabilities"] == pytest.approx(small["probabilities"])


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_the_health_command_finds_the_service(serve, host):
    if host == "::" and not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    settings = {"host": host, "port": free_port(), "api_key": "secret"}

    def status():
        return subprocess.run([PROGRAM, "health"], env=clean_environment(**settings)).returncode

    assert status() == 1
    serve(**settings)
    assert status() == 0
