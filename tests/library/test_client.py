import _thread
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import logitd
from tests.core.helpers import simulate
from tests.reference import NUMERIC, r, voters
from tests.servers import ENDLESS, TINY, eventually, free_port
from tests.service.lifecycle.loans import loans

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
VOTERS = voters()


@pytest.fixture(scope="module")
def client(api):
    with logitd.Client(api.url) as client:
        yield client


@pytest.mark.parametrize(
    "kind",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        pd.DataFrame.to_numpy,
        lambda table: table.to_records(index=False),
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
    ],
)
def test_each_kind_of_frame_goes_in_and_comes_out(client, kind):
    model = client.fit(kind(VOTERS[NUMERIC]), VOTERS.vote)
    assert_allclose(list(model.coefficients.values()), r("plain")["coefficients"], rtol=1e-7)
    new = kind(VOTERS[NUMERIC][:20])
    result = client.predict(model, new)
    assert isinstance(result, type(new))
    risks = (
        [each["probability"] for each in result]
        if isinstance(result, list)
        else result["probability"]
    )
    assert_allclose(np.asarray(risks), r("plain")["fitted"], rtol=1e-7)


def test_a_matrix_is_matched_by_place_and_may_have_gaps(client):
    model = client.fit(VOTERS[NUMERIC], VOTERS.vote)
    rows = VOTERS[NUMERIC][:3].to_numpy().copy()
    rows[2, 0] = np.nan
    result = client.predict(model, rows)
    assert_allclose(result.probability, [*r("plain")["fitted"][:2], np.nan], rtol=1e-7)
    assert result.unscored[2] == "age: missing value"
    with pytest.raises(logitd.RefusedError, match="X has 3 columns"):
        client.predict(model, rows[:, :3])


def test_pandas_keeps_its_index_and_that_is_no_feature(client):
    table = loans(300).set_axis(pd.MultiIndex.from_arrays([np.arange(300)[::-1], ["a"] * 300]))
    model = client.fit(
        table.astype({"home": "category", "arrears": "Int64"}), target="bad", name="indexed"
    )
    assert (model.features, model.left_out) == (["income", "arrears", "home"], [])
    result = client.predict("indexed", table, target="bad")
    assert result.index.equals(table.index)
    assert (result.attrs["version"], result.attrs["metrics"]["auc"]) == (
        1,
        pytest.approx(model.metrics["auc"]),
    )


def test_a_large_frame_goes_in_pieces_and_long_fields_in_a_form(client):
    X, y = simulate(30_000, 12)
    names = [f"{at}" * 400 for at in range(12)]
    table = pd.DataFrame(X, columns=names).assign(
        kind=pd.Categorical(np.where(X[:, 0] > 0, "a", "b"))
    )
    first, second = client.fit(table, y, exclude=["kind"]), client.fit(X, y, feature_names=names)
    assert first.coefficients == pytest.approx(second.coefficients)
    assert client.fit(table, y, features=[*names, "kind"]).statistics["rows"] == 30_000


def test_every_other_route(client, tmp_path):
    table = loans(800)
    table.to_csv(path := tmp_path / "loans.csv", index=False)
    model = client.fit(path, target="bad", shapes="auto", name="routes")
    assert model.data["name"] == "loans.csv"
    assert "Effects of single columns" in repr(model)
    assert (
        client.predict(model, path).num_rows
        == client.columns(table).rows
        == client.drift("routes").rows
        == 800
    )
    for result in (
        model,
        client.cv(table, target="bad", groups=np.arange(800) // 2),
        client.evaluate(model, table, table.bad, against=model),
    ):
        assert "&lt;svg" in result._repr_html_()
        assert pickle.loads(pickle.dumps(result)) == result
    assert client.revise("routes", thresholds={"up": 0.7, "down": None}).version == 2
    assert (
        client.pin("routes", 1).serving
        == client.versions("routes").pinned
        == client.model("routes").version
        == 1
    )
    assert client.upload(client.export(model), "routes", promote=False).version == 3
    client.delete("routes@2")
    assert [each.version for each in client.models("routes")] == [3, 1]
    own = client.download(model)
    assert client.effects(model) == own.effects()
    card = client.scorecard(model, pdo=40)
    assert card.equals(own.scorecard(pdo=40))
    assert (card.points[0], card.attrs["scale"]["pdo"]) == (card.attrs["base_points"], 40)
    assert client.sql(model, "duckdb", "t") == own.sql("duckdb", "t")
    assert client.plot(model, "roc").startswith("<svg")
    assert (client.health().status, "logitd_fits" in client.metrics()) == ("ok", True)


def test_errors_carry_the_services_words(serve, monkeypatch):
    server = serve(api_key="right")
    with pytest.raises(logitd.AccessError, match="API key"):
        logitd.Client(server.url, "wrong").fit(**as_keywords(TINY))
    monkeypatch.setenv("LOGITD_API_KEY", "right")
    client = logitd.Client(server.url, retries=1)
    with pytest.raises(logitd.RefusedError, match="no column 'nothing'") as refused:
        client.cv(loans(50), target="nothing")
    assert (refused.value.status, refused.value.detail[0]["loc"]) == (422, ["body", "target"])
    with pytest.raises(logitd.NotFoundError, match=r"no model '\.\.'"):
        client.model("..")
    server.stop()
    with pytest.raises(logitd.UnavailableError, match="can't be reached"):
        client.health()


def as_keywords(request):
    return {"data" if name == "X" else name: value for name, value in request.items()}


def test_a_long_fit_shows_its_progress_and_ctrl_c_cancels_it(serve, capsys):
    server = serve()

    def interrupt():
        eventually(lambda: server.metric("logitd_jobs"))
        threading.Timer(1, _thread.interrupt_main).start()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        logitd.Client(server.url, progress=True).fit(**as_keywords(ENDLESS))
    assert "fit" in capsys.readouterr().err
    eventually(lambda: not server.workers(), 5)


def test_a_busy_service_is_asked_again(serve):
    server = serve(max_running=1, max_queued=0)
    job = server.job(ENDLESS)
    with ThreadPoolExecutor() as threads:
        fitted = threads.submit(logitd.Client(server.url).fit, **as_keywords(TINY))
        eventually(
            lambda: server.metric('logitd_requests_total{method="POST",route="/fit",status="429"}')
        )
        server.delete(job)
        assert fitted.result().convergence["converged"]


def test_a_reply_that_is_lost_makes_no_second_model(api):
    class Lossy(httpx.HTTPTransport):
        calls = 0

        def handle_request(self, request):
            response = super().handle_request(request)
            self.calls += 1
            if self.calls % 2:
                response.close()
                raise httpx.ReadError("the reply was lost")
            return response

    client = logitd.Client(api.url, transport=Lossy())
    model = client.fit(**as_keywords(TINY), name="lossy")
    client.upload(client.export(model), "lossy")
    client.revise("lossy", description="again")
    client.delete("lossy")
    assert client.versions("lossy").versions == [1, 2]


def test_a_large_body_is_sent_whole_after_a_redirect(api):
    class Moved(httpx.HTTPTransport):
        def handle_request(self, request):
            if not request.url.path.startswith("/old/"):
                return super().handle_request(request)
            assert b"".join(request.stream)
            return httpx.Response(308, headers={"location": str(request.url).replace("/old/", "/")})

    client = logitd.Client(f"{api.url}/old", transport=Moved(), follow_redirects=True)
    model = client.fit(**as_keywords(TINY))
    assert len(client.predict(model, np.ones((400_000, 1))).probability) == 400_000


def test_it_outwaits_a_restart(serve):
    port = free_port()
    with ThreadPoolExecutor() as threads:
        fitted = threads.submit(logitd.Client(f"http://127.0.0.1:{port}").fit, **as_keywords(TINY))
        time.sleep(4)
        serve(port=port)
        assert fitted.result().convergence["converged"]
