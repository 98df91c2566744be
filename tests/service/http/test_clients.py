import codecs
import gzip
import importlib
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.servers import post_head
from tests.servers import TINY, need

ARROW = "application/vnd.apache.arrow.stream"
ROW = json.dumps({"model_id": "clients", "X": [[1]]})
POLISH = pd.DataFrame({"płeć": [row[0] for row in TINY["X"]], "y": TINY["y"]})


@pytest.fixture(scope="module", autouse=True)
def model(api):
    api.ok("/fit", **TINY, name="clients")


def chances(lines):
    return [round(json.loads(line)["probabilities"][0], 6) for line in lines.splitlines()]


def test_javas_default_client(api):
    program = [need(shutil.which("java"), "Java"), Path(__file__).with_name("Post.java")]
    replies = subprocess.check_output([*program, f"{api.url}/predict", ROW, ROW])
    assert chances(replies) == [0.7, 0.7]


@pytest.mark.parametrize(
    "header", ["x-plain: 1", "transfer-encoding: chunked", "expect: 100-continue"]
)
def test_curl_offering_http2(api, header):
    command = [need(shutil.which("curl"), "curl"), "-s", "--http2", "--noproxy", "*", "-w", "\n"]
    command += ["-H", header, "--data-binary", "@-", *[f"{api.url}/predict"] * 2]
    replies = subprocess.check_output(command, input=ROW + " " * 500_000, text=True)
    assert chances(replies) == [0.7, 0.7]


def test_pipelined_offers_of_an_upgrade_are_each_answered_once(api):
    offer = post_head("/predict", len(ROW), "connection: upgrade", "upgrade: h2c") + ROW.encode()
    last = post_head("/predict", len(ROW), "connection: close") + ROW.encode()
    with api.connect(offer * 2 + last) as connection, connection.makefile("rb") as replies:
        assert replies.read().count(b"HTTP/1.1 200") == 3
    with api.connect(b"CONNECT localhost:1 HTTP/1.1\r\n\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_generated_client_fits_and_predicts(api, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(api.get("/openapi.json").content)
    programs = Path(sys.executable).parent
    subprocess.run(
        [programs / "openapi-python-client", "generate", "--path=openapi.json", "--meta=none"],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
        check=True,
    )
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("logitd_client.models")
    package = importlib.import_module("logitd_client")
    for module in pkgutil.walk_packages(package.__path__, "logitd_client."):
        importlib.import_module(module.name)

    with package.Client(api.url, httpx_args={"trust_env": False}) as client:

        def call(operation, body):
            return importlib.import_module(f"logitd_client.api.{operation}").sync(
                client=client, body=body
            )

        rows = {"x": TINY["X"], "y": TINY["y"]}
        fitted = call("training.fit_fit_post", models.FitRequest(**rows))
        request = models.PredictRequest(model_id=fitted.model_id, x=[[1]])
        assert call("predicting.predict_predict_post", request).probabilities == pytest.approx(
            [0.7]
        )
        assert (
            len(call("training.cross_validate_cv_post", models.CvRequest(**rows)).fold_accuracy)
            == 5
        )


def test_links_hold_the_prefix_that_a_proxy_strips(serve):
    server = serve(root_path="/v2/", api_key="all", predict_key="some")
    assert server.get("/models", headers={"authorization": "Bearer some"}).status_code == 403
    assert server.get("/v2/models", headers={"authorization": "Bearer some"}).status_code == 404
    server.client.headers["authorization"] = "Bearer all"
    server.ok("/fit", **TINY)
    job = server.job(TINY)
    assert job.startswith("/v2/jobs/")
    server.wait_for(job.removeprefix("/v2"), "done")
    assert server.get("/models?limit=1").json()["next"].startswith("/v2/models?")
    assert "'/v2/openapi.json'" in server.get("/docs").text
    assert server.get("/openapi.json").json()["servers"] == [{"url": "/v2"}]
    assert "detail" in server.get("/models/absent").json()


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("*/*", "application/json"),
        ("text/*", "text/csv"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv;q=0.1, */*", "application/json"),
        ("text/csv; Q=.5, application/*; q=0.6", "application/json"),
        ("application/json;q=0, application/*", ARROW),
        ("text/csv;q=0", "application/json"),
        ("text/csv;q=high, application/json;q=0.9", "text/csv"),
        ("image/png", "application/json"),
    ],
)
def test_accept(api, accept, media_type):
    response = api.post("/predict", content=ROW, headers={"accept": accept})
    assert response.headers["content-type"].startswith(media_type)


def test_a_header_may_come_in_several_lines(api):
    for lines in (["handling=strict", "respond-async"], ["respond-async", "handling=strict"]):
        response = api.post("/cv", json=TINY, headers=[("prefer", line) for line in lines])
        assert response.status_code == 202
    accept = [("accept", "text/csv"), ("accept", "*/*;q=0.1")]
    assert api.post("/predict", content=ROW, headers=accept).text.startswith("probability,")


@pytest.mark.parametrize(
    ("path", "methods"),
    [
        ("/models", "GET, POST"),
        ("/models/a", "DELETE, GET"),
        ("/names/a", "GET, PUT"),
        ("/predict", "POST"),
    ],
)
def test_a_405_lists_every_method(api, path, methods):
    response = api.client.patch(path)
    assert (response.status_code, response.headers["allow"]) == (405, methods)


@pytest.mark.parametrize("padding", [0, 5_000])
def test_json_may_begin_with_a_byte_order_mark(api, padding):
    body = codecs.BOM_UTF8 + ROW.encode() + b" " * padding
    assert chances(api.post("/predict", content=body).text) == [0.7]


@pytest.mark.parametrize("padding", [0, 2**18 - len(ROW), 3_000_000])
def test_compressed_bodies(api, padding):
    body = ROW.encode() + b" " * padding
    for encoding, packed in (
        ("gzip", gzip.compress(body)),
        ("GZIP", gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress(body)),
    ):
        response = api.post("/predict", content=packed, headers={"content-encoding": encoding})
        assert chances(response.text) == [0.7]


def test_compressed_bodies_that_are_too_large_damaged_or_unknown(serve):
    server = serve(max_body_bytes=1_000_000)
    for encoding, packed, status in (
        ("gzip", gzip.compress(b" " * 1_000_001), 413),
        ("gzip", iter([gzip.compress(b"") * 1_000] * 51), 413),
        ("gzip", gzip.compress(ROW.encode())[:-3], 422),
        ("gzip", ROW, 422),
        ("br", ROW, 415),
    ):
        response = server.post("/predict", content=packed, headers={"content-encoding": encoding})
        assert response.status_code == status
        assert status != 422 or "Content-Encoding" in response.text
    assert server.metric("logitd_transfer_bytes") == 0


def test_a_stated_charset_is_a_text_files_encoding(api):
    text, stated = POLISH.to_csv(index=False), 'text/csv; Charset="cp1250"'

    def features(query="", **request):
        model = api.post(f"/fit?target=y{query}", **request).json()
        assert "encoding_guessed" not in str(model["warnings"])
        return model["features"]

    headers = {"content-type": stated}
    assert features(content=text.encode("cp1250"), headers=headers) == ["płeć"]
    assert features(files={"file": ("a", text.encode("cp1250"), stated)}) == ["płeć"]
    assert features("&encoding=utf-8", content=text.encode(), headers=headers) == ["płeć"]
    assert features(files={"file": ("a", POLISH.to_parquet(), stated)}) == ["płeć"]
