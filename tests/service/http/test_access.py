import json
import subprocess

import pytest

from tests.servers import PROGRAM, TINY, clean_environment, eventually


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"host": "rebound.example:8000"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
    ],
)
def test_other_sites_pages_are_kept_out(api, headers, status):
    assert api.get("/models", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--host=0.0.0.0"], "LOGITD_API_KEY"),
        (["--store=memory", "--workers=2"], "share"),
        (["--port=x"], "port"),
    ],
)
def test_unsafe_or_wrong_settings_stop_the_start(options, words):
    result = subprocess.run(
        [PROGRAM, "serve", *options],
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert result.returncode == 1
    assert words in result.stderr


def test_keys_and_what_the_log_holds(serve):
    server = serve(api_key="first-secret", predict_key="second-secret")

    def status(key, path, request=None):
        headers = {"authorization": f"Bearer {key}", "x-request-id": "trace-1"}
        return server.client.request(
            "POST" if request else "GET", path, json=request, headers=headers
        ).status_code

    row = {"model_id": "m", "X": [[1]]}
    assert server.send("/fit", **TINY).status_code == status("wrong-secret", "/predict", row) == 401
    assert status("first-secret", "/fit", TINY | {"name": "m"}) == 200
    assert (
        status("second-secret", "/predict", row) == status("second-secret", "/v2/models/m") == 200
    )
    for path in ("/models", "/models/m/export", "/metrics"):
        assert status("second-secret", path) == 403
    assert status("second-secret", "/fit", TINY) == 403
    assert status("first-secret", "/fit?positive=row-secret", TINY | {"X": [["row-secret"]]}) == 422
    assert status("first-secret", "/models/path-secret") == 404
    server.stop()
    assert "secret" not in server.log.read_text()
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert {"request_id": "trace-1", "route": "/models/{model_id}", "status": 404}.items() <= lines[
        -2
    ].items()


def test_metrics_count_requests_fits_and_labels(api):
    api.ok("/fit", **TINY, name="counted", thresholds={"up": 0.6, "down": 0.1})
    api.ok("/predict", model_id="counted", X=[[0], [0], [1]])
    api.ok("/predict", "x1\n0\n", model_id="counted")
    metrics = api.get("/metrics").text
    for line in (
        'logitd_labels_total{label="undecided",name="counted",version="1"} 3.0',
        'logitd_labels_total{label="positive",name="counted",version="1"} 1.0',
        'logitd_fits_total{converged="true",estimator="mle"}',
        'logitd_requests_total{method="POST",route="/fit",status="200"}',
        'logitd_request_seconds_count{route="/predict"}',
    ):
        assert line in metrics


def test_a_request_id_that_is_not_plain_is_replaced(api):
    for given, kept in (("trace-1", True), ("<b>", False), ("a" * 65, False)):
        found = api.get("/health", headers={"x-request-id": given}).headers["x-request-id"]
        assert (found == given) == kept


def test_only_its_owner_can_read_the_default_store(api):
    assert (api.log.parent / "logitd" / "models.db").stat().st_mode & 0o077 == 0


def test_named_keys_rotate_and_are_named_beside_what_they_changed(serve, tmp_path):
    file = tmp_path / "keys"
    file.write_text(
        "# Risk\nrisk admin a-rather-long-secret-1 # Until May\r\n\n"
        "shop predict a-rather-long-secret-2\ndesk review a-rather-long-secret-3\n"
    )
    server = serve(keys_file=file, api_key="a-rather-long-secret-0", access_log=False)

    def call(key, method, path, request=None):
        headers = {"authorization": f"Bearer a-rather-long-secret-{key}"}
        return server.client.request(method, path, json=request, headers=headers)

    fitted = call(1, "POST", "/fit", TINY | {"name": "m"}).json()
    assert (
        call(0, "POST", "/models/m/revise", {"description": "d"}).json()["created_by"] == "api_key"
    )
    assert call(1, "GET", "/models").json()["models"][1]["created_by"] == "risk"
    assert call(1, "PUT", "/names/m", {"version": 2}).json()["history"][0]["by"] == "risk"
    row = {"model_id": "m", "X": [[1]]}
    assert [call(key, "POST", "/predict", row).status_code for key in (2, 3, 4)] == [200, 403, 401]
    assert {call(key, "DELETE", "/models/m@1").status_code for key in (2, 3)} == {403}
    file.write_text("risk a-rather-long-secret-4\n")
    eventually(lambda: call(1, "GET", "/models").is_success and "line 1" in server.log.read_text())
    file.write_text("risk admin a-rather-long-secret-4\n")
    eventually(lambda: call(1, "GET", "/models").status_code == 401)
    assert call(4, "DELETE", "/models/m@1").status_code == 204
    server.stop()
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    changes = [each for each in lines if "change" in each]
    assert [(each["caller"], each["change"], each["version"]) for each in changes] == [
        ("risk", "saved", 1),
        ("api_key", "revised", 2),
        ("risk", "pinned", 2),
        ("risk", "deleted", 1),
    ]
    assert (changes[-1]["model_id"], "secret" in str(lines)) == (fitted["model_id"], False)


@pytest.mark.parametrize(
    "text", ["KEY", "a owner KEY", "KEY admin risk", "a admin KEY\nb review KEY"]
)
def test_a_bad_keys_file_stops_the_start(tmp_path, text):
    (tmp_path / "keys").write_text(text.replace("KEY", "secret" * 3))
    command = [PROGRAM, "serve", "--store=memory", f"--keys-file={tmp_path / 'keys'}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert ("of the keys file" in result.stderr, "secret" in result.stderr) == (True, False)
