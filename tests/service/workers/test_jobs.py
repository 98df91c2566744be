import asyncio
import time
from contextlib import closing

import httpx
import pytest

from logitd.service.storage.database import Database
from logitd.service.storage.health import StoreHealth
from logitd.service.storage.job_store import JobStore
from logitd.service.storage.schema import jobs
from logitd.service.workers.jobs import Jobs
from tests.servers import AS_JOB, ENDLESS, TINY, eventually, is_alive


def test_a_job_gives_what_the_request_would(api):
    job = api.wait_for(api.job(TINY, "/cv"), "done")
    assert (job["result"], job["progress"], job["error"]) == (api.ok("/cv", **TINY), 1, None)
    failed = api.wait_for(api.job(TINY | {"positive": 5}), "failed")
    assert failed["error"] == {"status": 422} | api.send("/fit", **TINY, positive=5).json()
    assert api.get("/jobs/nothing").status_code == 404


def test_the_queue_is_bounded_and_cancelling_frees_it(serve):
    server = serve(max_running=1, max_queued=1)
    model = server.ok("/fit", **TINY)["model_id"]
    running, waiting = server.job(ENDLESS), server.job(TINY)
    eventually(lambda: server.get(running).json()["progress"] > 0)
    assert server.get(waiting).json()["status"] == "queued"
    refused = server.post("/fit", json=TINY, headers=AS_JOB)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
    assert server.ok("/predict", "x1\n1\n", model_id=model)["probabilities"] == pytest.approx([0.7])
    assert server.delete(running).json()["status"] == "cancelled"
    server.wait_for(waiting, "done")
    assert server.delete(waiting).json()["status"] == "done"
    assert len(server.get("/models").json()["models"]) == 2


def test_work_stops_when_its_caller_has_gone(serve):
    server = serve()
    server.ok("/fit", **TINY)
    (worker,) = server.workers()
    with pytest.raises(httpx.ReadTimeout):
        server.post("/fit", json=ENDLESS, timeout=0.5)
    eventually(lambda: not is_alive(worker))


def test_the_time_limit(serve):
    assert "max_seconds" in serve(max_seconds=1).refused("/fit", **ENDLESS)


def test_a_job_whose_worker_dies_fails_and_the_next_is_served(serve):
    server = serve()
    job = server.job(ENDLESS)
    eventually(lambda: server.get(job).json()["progress"] > 0)
    server.workers()[0].kill()
    error = server.wait_for(job, "failed")["error"]
    assert (error["status"], error["detail"][0]["type"]) == (503, "worker_lost")
    assert server.metric('logitd_workers_killed_total{cause="died"}') == 1
    assert server.ok("/fit", **TINY)["estimator"] == "mle"


def test_a_cancelled_job_leaves_no_model(api):
    ends = []
    for delay in range(30):
        job = api.job(TINY | {"name": "raced"})
        time.sleep(delay / 4_000)
        api.delete(job)
        ends.append(api.wait_for(job, "done", "cancelled")["status"])
    assert len(api.get("/models?name=raced").json()["models"]) == ends.count("done")


def test_a_job_that_was_silent_during_an_outage_is_not_taken_for_dead(tmp_path):
    with closing(Database(str(tmp_path / "models.db"), 0)) as database:
        store, recovered = JobStore(database), StoreHealth()
        store.create("silent", None)
        with database.transaction() as connection:
            connection.execute(jobs.update().values(heard_at=time.time() - 60))
        recovered.failing.add("reads")
        with recovered.judged_by("reads"):
            pass
        statuses = [
            asyncio.run(Jobs(store, health).read("silent"))[0]
            for health in (recovered, StoreHealth())
        ]
    assert statuses == ["queued", "failed"]


def test_a_job_that_its_caller_names_runs_once(api):
    headers = {"prefer": "respond-async", "job-id": "ab" * 16}
    for _ in range(2):
        response = api.post("/fit", json=TINY | {"name": "named-job"}, headers=headers)
        assert response.headers["location"] == f"/jobs/{'ab' * 16}"
        assert api.wait_for(response.headers["location"], "done")["result"]["version"] == 1
    assert api.get("/names/named-job").json()["versions"] == [1]
    assert api.post("/fit", json=TINY, headers=headers | {"job-id": "mine"}).status_code == 422
    assert (
        api.post("/fit", json=TINY, headers={"prefer": "respond-async, wait=60"}).status_code == 200
    )
