import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from tests.servers import AS_JOB, TINY, Server
from tests.service.storage.test_models import FLIPPED


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    """Their database is as strict as one can be set."""
    url = postgres.new_database(settings="default_transaction_isolation = serializable")
    servers = [Server(tmp_path_factory.mktemp("replica"), store=url) for _ in range(2)]
    yield servers
    for server in servers:
        server.stop()


def test_a_retried_fit_makes_no_second_version_on_any_replica(replicas):
    (one, other), key = replicas, {"idempotency-key": "first"}
    request = TINY | {"name": "m"}
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(
            lambda server: server.post("/fit", json=request, headers=key).json(), [one, other] * 2
        )
    job = other.post("/fit", json=request, headers=key | AS_JOB).headers["location"]
    assert [*others, other.wait_for(job, "done")["result"]] == [first] * 4
    assert one.get("/names/m").json()["versions"] == [1]
    assert one.post("/fit", json=request, headers={"idempotency-key": "2"}).json()["version"] == 2


def test_a_key_belongs_to_one_request(api):
    key = {"idempotency-key": "taken"}
    assert api.post("/fit", json=TINY, headers=key).status_code == 200
    for response in (
        api.post("/fit", json=FLIPPED, headers=key),
        api.post("/fit?seed=1", json=TINY, headers=key),
    ):
        assert (response.status_code, response.json()["detail"][0]["type"]) == (422, "key_reused")


def test_an_upload_is_the_same_request_under_a_new_boundary(api):
    file = "x,y\n" + "0,0\n1,1\n0,1\n1,0\n1,1\n" * 150_000
    request = {"files": {"file": ("a", file)}, "data": {"target": "y"}}
    first, second = (
        api.post("/fit", **request, headers={"idempotency-key": "upload"}) for _ in range(2)
    )
    assert first.request.headers["content-type"] != second.request.headers["content-type"]
    assert first.json()["model_id"] == second.json()["model_id"]


def race(servers, requests, headers):
    def send(server, request):
        return server.post("/fit", json=request, headers=headers)

    with ThreadPoolExecutor(len(requests)) as threads:
        return list(threads.map(send, cycle(servers), requests))


@pytest.mark.parametrize(
    ("header", "prefer"),
    [
        ("idempotency-key", ""),
        ("job-id", 'respond-async, Wait="30"'),
        ("job-id", "respond-async"),
    ],
)
def test_a_key_that_is_raced_across_replicas_stands_for_one_request(replicas, header, prefer):
    for _ in range(3):
        headers, name = {header: uuid.uuid4().hex, "prefer": prefer}, uuid.uuid4().hex[1:]
        replies = race(replicas, [TINY | {"name": name}] * 4, headers)
        accepted = 202 if prefer == "respond-async" else 200
        assert {(each.status_code, each.text) for each in replies} == {(accepted, replies[0].text)}
        if accepted == 202:
            replicas[0].wait_for(replies[0].headers["location"], "done")
        assert replicas[0].get(f"/names/{name}").json()["versions"] == [1]
        assert replicas[1].post("/fit", json=FLIPPED, headers=headers).status_code == 422
        headers[header] = uuid.uuid4().hex
        replies = race(replicas, [TINY, FLIPPED], headers)
        assert sorted(each.status_code for each in replies) == [accepted, 422]


def test_a_named_job_that_is_waited_for_gives_its_result_or_its_refusal(api):
    headers = {"job-id": uuid.uuid4().hex, "prefer": "respond-async, wait=30"}
    result = api.post("/cv", json=TINY | {"folds": 2}, headers=headers).json()
    assert api.get(f"/jobs/{headers['job-id']}").json()["result"] == result
    assert "another request" in api.post("/cv", json=TINY, headers=headers).text
    refused = api.post("/fit", json={"X": [[1]]}, headers=headers | {"job-id": uuid.uuid4().hex})
    assert (refused.status_code, "labels" in refused.text) == (422, True)
