import resource
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import ENDLESS, PROGRAM, TINY, clean_environment, eventually, is_alive
from tests.service.storage.test_models import FLIPPED, chance


def test_an_acknowledged_model_survives_kill_9_and_its_job_ends_as_failed(serve, tmp_path):
    first = serve()
    assert str(tmp_path / "logitd" / "models.db") in first.log.read_text()
    job = first.job(ENDLESS)
    first.wait_for(job, "running")
    model, workers = first.ok("/fit", **TINY, name="kept"), first.workers()
    first.process.kill()
    second = serve()
    assert second.get("/models/kept").json() == model
    eventually(lambda: not any(map(is_alive, workers)))
    assert second.wait_for(job, "failed")["error"]["detail"][0]["type"] == "interrupted"


def test_memory_is_a_bounded_cache_over_the_store(serve):
    server = serve(cache_bytes=1)
    models = [server.ok("/fit", **each)["model_id"] for each in (TINY, FLIPPED)]
    assert [chance(server, each) for each in models * 2] == [0.7, 0.3] * 2


def test_the_memory_store_refuses_when_full_and_keeps_nothing_on_disk(serve, tmp_path):
    server = serve(store="memory", cache_bytes=50_000)
    replies = [server.send("/fit", **TINY) for _ in range(40)]
    kept = [reply.json()["model_id"] for reply in replies if reply.status_code == 200]
    assert replies[-1].status_code == 507
    assert {chance(server, each) for each in kept} == {0.7}
    for each in kept[:3]:
        assert server.delete(f"/models/{each}").status_code == 204
    server.ok("/fit", **TINY)
    assert list(tmp_path.iterdir()) == [server.log]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_takes_no_more_gives_503_while_models_keep_serving(serve):
    server = serve()
    server.ok("/fit", **TINY, name="kept")
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, before[1]))
    assert "store is unavailable" in server.refused("/fit", status=503, **FLIPPED, name="kept")
    assert (chance(server, "kept"), server.is_ready()) == (0.7, False)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
    eventually(server.is_ready)
    assert server.ok("/fit", **FLIPPED, name="kept")["version"] == 2


def test_a_store_from_a_later_release_is_left_alone(serve, tmp_path):
    serve(store=tmp_path / "new.db").stop()
    with sqlite3.connect(tmp_path / "new.db") as database:
        database.execute("UPDATE logitd_state SET schema_version = 99")
    environment = clean_environment(store=tmp_path / "new.db", port=0)
    result = subprocess.run(
        [PROGRAM, "serve"], env=environment, capture_output=True, text=True, timeout=30
    )
    assert result.returncode == 1
    assert "schema 99" in result.stderr


def test_replicas_share_models_and_jobs_and_outlast_their_database(postgres, serve):
    with ThreadPoolExecutor(8) as threads:
        one, other = threads.map(lambda _: serve(store=postgres.url), range(2))
        versions = threads.map(
            lambda server: server.ok("/fit", **TINY, name="m")["version"], [one, other] * 6
        )
        assert sorted(versions) == list(range(1, 13))
    assert chance(other, "m") == 0.7
    newest = one.ok("/fit", **FLIPPED, name="m")["model_id"]
    assert chance(other, newest) == chance(other, "m@13") == 0.3
    eventually(lambda: chance(other, "m") == 0.3)
    one.put("/names/m", json={"version": 1})
    eventually(lambda: chance(other, "m") == 0.7)
    one.delete(f"/models/{newest}")
    eventually(lambda: chance(other, newest) == 404)

    assert other.wait_for(one.job(TINY), "done")["result"]["estimator"] == "mle"
    job = one.job(ENDLESS)
    other.wait_for(job, "running")
    workers = one.workers()
    assert other.delete(job).json()["status"] == "cancelled"
    eventually(lambda: not all(map(is_alive, workers)))

    postgres.stop()
    one.refused("/fit", status=503, **TINY)
    eventually(lambda: other.get("/health/ready").status_code == 503)
    assert (chance(other, "m"), other.get("/health").json()["status"]) == (0.7, "degraded")
    postgres.start()
    assert one.ok("/fit", **TINY, name="m")["version"] == 14
    eventually(lambda: other.get("/health/ready").status_code == 200)
    assert "swordfish" not in one.log.read_text()


def test_workers_share_models_and_metrics(serve):
    server = serve(workers=2)
    server.ok("/fit", **TINY, name="m")
    for _ in range(20):
        response = server.post(
            "/predict", json={"model_id": "m", "X": [[1]]}, headers={"connection": "close"}
        )
        assert response.status_code == 200
    assert (
        'logitd_labels_total{label="undecided",name="m",version="1"} 20.0'
        in server.get("/metrics").text
    )


def test_sigterm_lets_requests_and_jobs_finish(serve):
    server = serve(drain_seconds=30)
    slow = ENDLESS | {"solver": ENDLESS["solver"] | {"max_iter": 1_500}}
    replies = []
    request = threading.Thread(target=lambda: replies.append(server.send("/fit", **slow)))
    request.start()
    job = server.job(slow)
    eventually(lambda: len(server.workers()) == 2)
    server.process.terminate()
    request.join()
    server.process.wait(40)
    assert replies[0].status_code == 200
    assert serve().get(job).json()["status"] == "done"


def test_a_model_from_a_later_release_stops_no_other_from_being_followed(serve, tmp_path):
    one, other = (serve(store=tmp_path / "shared.db") for _ in range(2))
    for name, request in (("a", TINY), ("b", TINY), ("b", FLIPPED)):
        one.ok("/fit", **request, name=name)
    assert (chance(other, "a"), chance(other, "b")) == (0.7, 0.3)
    other.process.suspend()
    one.ok("/fit", **FLIPPED, name="a")
    with sqlite3.connect(tmp_path / "shared.db") as database:
        database.execute(
            "UPDATE logitd_models SET document = ? WHERE position = 4", [b'{"format": 4}']
        )
    other.process.resume()
    eventually(lambda: chance(other, "a") == 503)
    one.put("/names/b", json={"version": 1})
    eventually(lambda: chance(other, "b") == 0.7)
