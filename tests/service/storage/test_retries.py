from concurrent.futures import ThreadPoolExecutor

from tests.servers import AS_JOB, TINY
from tests.service.storage.test_models import FLIPPED


def test_a_retried_fit_makes_no_second_version_on_any_replica(serve):
    one, other, key = serve(), serve(), {"idempotency-key": "first"}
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
    file = "x,y\n" + "0,0\n1,1\n0,1\n1,0\n1,1\n" * 50_000
    request = {"files": {"file": ("a", file)}, "data": {"target": "y"}}
    first, second = (
        api.post("/fit", **request, headers={"idempotency-key": "upload"}) for _ in range(2)
    )
    assert first.request.headers["content-type"] != second.request.headers["content-type"]
    assert first.json()["model_id"] == second.json()["model_id"]
