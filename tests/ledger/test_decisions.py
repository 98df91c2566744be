"""Decisions, reviews and outcomes, on SQLite and on PostgreSQL."""

import io
import time

import numpy as np
import pandas as pd
import pytest

import logitd
from tests.ledger.cases import Named, cases
from tests.servers import Server
from tests.service.lifecycle.loans import csv

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
SURE, DOUBTFUL = -2.0, 0.0


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    if request.param == "sqlite":
        yield request.getfixturevalue("api")
        return
    url = request.getfixturevalue("postgres").new_database()
    yield (own := Server(tmp_path_factory.mktemp("ledger"), store=url))
    own.stop()
    assert '"level":"error"' not in own.log.read_text()


def row(case, x):
    return {"case": case, "x": x}


def test_every_form_makes_the_same_decision_once(server):
    own = Named(server, negative={"audit": 0})
    own.predict([row(7, SURE), row("007", DOUBTFUL), row(7, SURE)])
    own.predict(pd.DataFrame([row("7", SURE), row("007", DOUBTFUL)]))
    server.ok(
        "/predict", model_id=own.model["model_id"], X=[[7, SURE]], feature_names=["case", "x"]
    )
    inputs = [
        {"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [SURE]},
        {"name": "case", "shape": [1], "datatype": "BYTES", "data": ["7"]},
    ]
    outputs = server.ok(f"/v2/models/{own.name}/infer", inputs=inputs)["outputs"]
    assert outputs[2] | {"name": "audited", "data": [False]} == outputs[2]
    assert own.totals() == (2, 0, 1)
    inputs[1]["data"] = ["8"]
    server.ok(f"/v2/models/{own.name}/infer", inputs=inputs, parameters={"record": False})
    server.ok(f"/v2/models/{own.name}/versions/1/infer", inputs=inputs)
    assert own.totals() == (3, 0, 1)


def test_only_the_served_version_as_it_is_makes_decisions(server):
    own = Named(server)
    server.ok(f"/models/{own.name}/revise", thresholds={"up": 0.5, "down": 0.5}, promote=False)
    for fields in (
        {"record": False},
        {"outside": "decide"},
        {"thresholds": {"up": 1, "down": 0.5}},
        {"model_id": f"{own.name}@2"},
    ):
        assert "audited" not in own.predict([{"x": SURE}], **fields)
    assert '"record": false' in server.refused("/predict", model_id=f"{own.name}@1", X=[[0]])
    assert "row 1 needs an id" in server.refused(
        "/predict", model_id=own.name, data=[row(1, 0), row(None, 0)]
    )
    assert own.totals() == (0, 0, 0)


def test_the_audit_is_drawn_by_the_id_and_a_new_share_is_for_later_decisions(server):
    own, rows = Named(server, negative={"audit": 0.1}), cases(9_000).assign(x=SURE)
    drawn = own.predict(rows)["audited"]
    assert 800 < len(drawn) < 1_000
    assert own.predict(rows.assign(x=SURE - 0.1))["audited"] == drawn
    own.put(negative={"audit": 1})
    assert own.predict(rows.assign(x=SURE - 0.1))["audited"] == drawn
    assert own.predict([row("new", SURE)])["audited"] == [0]
    assert Named(server, negative={"audit": 0.1}).predict(rows)["audited"] != drawn


def test_a_new_decision_takes_the_earlier_ones_place_and_an_audited_one_stays_counted(server):
    own = Named(server, negative={"audit": 1})
    own.predict([row("a", SURE)])
    first = own.get("decisions/a")["time"]
    time.sleep(0.01)
    own.predict([row("b", DOUBTFUL), row("c", DOUBTFUL), row("a", DOUBTFUL)])
    assert (own.totals(), own.side()["pending"], own.lend(1)) == ((4, 0, 3), 1, ["a"])
    own.predict([row("a", 0.1)])
    assert own.lend() == ["b", "c"]
    assert own.tell([{"case": "a", "bad": "YES", "at": first}], time="at")["recorded"] == 1
    latest = own.get("decisions/a")
    assert [each["outcome"] for each in [*latest["history"], latest]] == ["yes", None, None]
    assert (own.side()["errors"], own.side()["pending"]) == (1, 0)
    assert own.tell([{"case": "a", "bad": "no"}], time=["2001-01-01"])["unknown"] == ["a"]


def test_scoring_a_case_again_is_no_way_to_more_good_news(server):
    own = Named(server, negative={"after_days": 30, "no_news": "right"})
    for step in range(5):
        own.predict([row("a", SURE - step / 10)])
    assert own.side()["rows"] == 0
    status = own.put(negative={"after_days": 0})
    assert status["negative"] == {"audit": 0, "after_days": 0, "no_news": "right"}
    assert (own.side()["rows"], own.side()["pending"]) == (1, 0)


def test_outcomes_are_corrected_and_taken_back_and_a_blank_changes_nothing(server):
    own = Named(server, negative={"audit": 1})
    own.predict([row("a/b c", SURE)])
    own.tell([{"case": "a/b c", "bad": "yes"}])
    own.tell([{"case": "a/b c", "bad": "no"}])
    assert own.tell([{"case": "a/b c", "bad": None}])["skipped"] == 1
    wrong = [{"case": "a/b c", "bad": "yes"}, {"case": "x", "bad": "maybe"}]
    assert "'maybe' is no outcome" in server.refused(f"{own.path}/outcomes", data=wrong)
    assert (own.totals(), own.side()["errors"], own.side()["rows"]) == ((1, 1, 0), 0, 1)
    assert server.delete(f"{own.path}/outcomes/a%2Fb c").status_code == 204
    assert (own.totals(), own.side()["pending"], own.lend()) == ((1, 0, 1), 1, ["a/b c"])


def test_decisions_are_listed_in_pages_and_in_files_where_text_stays_text(server):
    own, rows = Named(server, negative={"audit": 0}), cases(250).assign(label="=1+1")
    labels = np.array(own.predict(rows, keep=["label"])["labels"])
    own.tell(rows[:20])
    found, page = [], own.get("decisions", label="negative", limit=40)
    while page["next"]:
        found, page = found + page["decisions"], server.get(page["next"]).json()
    assert [each["id"] for each in found + page["decisions"]] == list(
        rows.case[labels == "negative"]
    )
    for query, count in (
        ({"outcome": "positive"}, (rows.bad[:20] == "yes").sum()),
        ({"outcome": "any"}, 20),
        ({"until": "2001-01-01"}, 0),
        ({"since": "2099-01-01"}, 0),
        ({"version": 2}, 0),
    ):
        assert len(own.get("decisions", **query)["decisions"]) == count
    text = server.get(f"{own.path}/decisions", headers={"accept": "text/csv"}).text
    table = pd.read_csv(io.StringIO(text))
    assert (table.x.tolist(), set(table["values.label"])) == (rows.x.tolist(), {"'=1+1"})


def test_the_client_has_frames_in_and_out(server):
    own, rows = Named(server, negative={"audit": 0.5}), cases(60)
    with logitd.Client(server.url) as client:
        ledger, answers = client.ledger(own.name), client.predict(own.name, rows)
        lent = ledger.reviews(100)
        assert list(lent.case) == list(rows.case[answers.audited | (answers.label == "undecided")])
        assert ledger.outcomes(lent, y=["no"] * len(lent)).recorded == ledger.status().outcomes
        ledger.erase(lent.case[0])
        table = ledger.decisions(outcome="negative", since=pd.Timestamp("2020-01-01"))
        assert (list(table.id), table.time.dt.year.min() > 2020) == (list(lent.case[1:]), True)
        assert len(ledger.reviews()) == len(ledger.decisions(version=5)) == 0
        ledger.delete()
        with pytest.raises(logitd.NotFoundError, match="no ledger"):
            ledger.status()
        assert "audited" not in client.predict(own.name, rows[["x"]])


def test_values_are_kept_as_they_were_read_and_an_unread_cell_as_it_was_sent(server):
    table = cases(500, 5).assign(
        x=lambda t: [f"{100 * e:.2f}%" for e in t.x], town=["Köln", "7"] * 250
    )
    own = Named(server, table.drop(columns="case"), {"thresholds": {"up": 0.8, "down": 0.2}})
    own.predict(
        pd.DataFrame(
            {"case": ["a", "b"], "x": ["12.5%", "lots"], "town": ["Köln", None], "secret": 1}
        )
    )
    assert own.get("decisions/a")["values"] == {"x": "12.5%", "town": "Köln"}
    assert own.get("decisions/b")["values"] == {"x": "lots", "town": None}
    assert own.get("ledger")["certificate_check"] is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "give `id`"),
        ({"id": "case", "negative": {"no_news": "right"}}, "needs `after_days`"),
        ({"id": "case", "negative": {"after_days": 500}}, "raise `keep_days`"),
        ({"id": "case", "positive": {"audit": 2}}, "less than or equal to 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(api, settings, words):
    api.ok("/fit", csv(cases(100).drop(columns="case")), target="bad", name="unkept")
    response = api.put("/names/unkept/ledger", json=settings)
    assert (response.status_code, words in response.text) == (422, True)
    assert api.get("/names/unkept/ledger").status_code == 404
    assert api.put("/names/nobody/ledger", json={"id": "case"}).status_code == 404
