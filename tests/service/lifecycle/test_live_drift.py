import sqlite3
import time

import numpy as np
import pytest

from tests.servers import eventually
from tests.service.lifecycle.loans import codes, csv, loans, records
from tests.service.storage.links import CommitSwallower

TRAINING = csv(loans(3_000))


def drift(server, model="m", **query):
    return server.get(f"/models/{model}/drift", params=query).json()


def stored(path, table):
    with sqlite3.connect(path) as database:
        return database.execute(f"SELECT count(*) FROM logitd_{table}").fetchone()[0]


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}, {"shapes": "auto"}])
def test_an_outage_after_healthy_traffic_is_flagged_within_200_rows(api, options):
    model = api.ok("/fit", TRAINING, target="bad", **options)["model_id"]
    api.ok("/predict", csv(loans(20_000, 1)), model_id=model)
    for record in records(loans(60, 2)):
        api.ok("/predict", model_id=model, data=[record])
    assert drift(api, model)["warnings"] == []
    for record in records(loans(200, 3).assign(arrears=np.nan)):
        api.ok("/predict", model_id=model, data=[record])
    found = drift(api, model)
    assert (found["rows"], found["moved"], found["latest"]["moved"]) == (20_260, [], ["arrears"])
    assert "'arrears'" in found["warnings"][0]["message"]
    labels = f'model_id="{model}",name="",version=""'
    assert api.metric(f"logitd_drift_alarm{{{labels}}}") == 1
    assert api.metric(f'logitd_drift_moved{{column="arrears",{labels}}}') == 1
    assert api.metric(f'logitd_drift_psi{{column="income",{labels}}}') == pytest.approx(
        found["columns"]["income"]["psi"]
    )


def test_every_way_to_predict_counts_as_a_file_does(api):
    model = api.ok("/fit", TRAINING, target="bad")["model_id"]
    table = loans(330, 1)
    table.loc[::7, "home"], table.loc[::11, "income"], table.loc[::13, "home"] = (
        "boat",
        52_000,
        None,
    )
    api.ok("/predict", csv(table[:100]), model_id=model)
    api.ok("/predict", model_id=model, data=records(table[100:200]))
    for record in records(table[200:300]):
        api.ok("/predict", model_id=model, data=[record])
    columns = {name: [row[name] for row in records(table[300:])] for name in table.columns[:3]}
    tensors = [
        {"name": name, "datatype": "BYTES", "shape": [30], "data": data}
        for name, data in columns.items()
    ]
    api.ok(f"/v2/models/{model}/infer", inputs=tensors)
    live, in_file = drift(api, model), api.ok(f"/models/{model}/evaluate", csv(table))["drift"]
    assert {name: live[name] for name in in_file} == in_file
    home = in_file["columns"]["home"]
    assert (home["gaps"], home["withheld"]) == (
        table.home.isna().mean(),
        (table.home == "boat").mean(),
    )
    assert in_file["columns"]["income"]["withheld"] == 30 / 330


def test_counts_add_up_survive_a_restart_expire_and_go_with_their_model(serve, tmp_path):
    path = tmp_path / "shared.db"
    first, second = serve(store=path), serve(store=path)
    for name in ("m", "other"):
        first.ok("/fit", TRAINING, target="bad", name=name)
    for server, name in ((first, "m"), (second, "m"), (second, "other")):
        server.ok("/predict", model_id=name, data=records(loans(30, 1)))
    eventually(lambda: drift(first)["rows"] == 60)
    second.ok("/predict", model_id="m", data=records(loans(5, 1)))
    second.stop()
    assert drift(first)["rows"] == 65

    def age(days):
        with sqlite3.connect(path) as database:
            database.execute("UPDATE logitd_day_counts SET day = day - ?", [days])
            database.execute("UPDATE logitd_latest_counts SET day = day - ?", [days])

    age(10)
    assert (drift(first)["rows"], drift(first, days=12)["rows"]) == (0, 65)
    first.ok("/predict", model_id="other", data=records(loans(1, 1)))
    first.delete("/models/other")
    assert "logitd_drift_rows{" not in first.get("/metrics").text
    assert stored(path, "baselines") == stored(path, "day_counts") == 1
    age(85)
    serve(store=path)
    eventually(lambda: stored(path, "baselines") == stored(path, "day_counts") == 0)


def test_counts_wait_for_a_frozen_store_and_predictions_do_not(serve, postgres):
    server = serve(store=postgres.url, store_seconds=0.5)
    server.ok("/fit", TRAINING, target="bad", name="m")
    with postgres.frozen():
        for record in records(loans(25, 1)):
            server.ok("/predict", model_id="m", data=[record])
            time.sleep(0.08)
    eventually(lambda: drift(server).get("rows") == 25)
    assert codes(drift(server)) == set()


def test_counts_whose_commit_was_not_heard_of_are_added_once(serve, postgres):
    with CommitSwallower(postgres.url) as link:
        server = serve(store=link.url)
        server.ok("/fit", TRAINING, target="bad", name="lossy")
        link.swallow_commit_after(b"logitd_day_counts")
        server.ok("/predict", model_id="lossy", data=records(loans(30, 1)))
        assert link.has_swallowed.wait(10)
        server.ok("/predict", model_id="lossy", data=records(loans(5, 1)))
        eventually(lambda: drift(server, "lossy")["rows"] >= 35)
        assert drift(server, "lossy")["rows"] == 35


def test_a_served_version_keeps_its_alarm_and_a_failed_scrape_shows(serve, postgres):
    server = serve(store=postgres.url, store_seconds=0.5)
    old = server.ok("/fit", TRAINING, target="bad", name="old")["model_id"]
    server.ok("/predict", model_id="old", data=records(loans(200, 1).assign(income=None)))
    document, row = server.get("/models/old/export").content, records(loans(1, 1))
    for number in range(105):
        server.post(f"/models?name=new{number}", content=document)
        server.ok("/predict", model_id=f"new{number}", data=row)
    alarm = f'logitd_drift_alarm{{model_id="{old}",name="old",version="1"}}'
    eventually(lambda: server.get("/metrics").text.count('alarm{model_id="') >= 106)
    assert (server.metric(alarm), server.metric("logitd_drift_up")) == (1, 1)
    assert server.metric(f'logitd_drift_moved{{column="income",{alarm.partition("{")[2]}') == 1
    with postgres.frozen():
        assert (server.metric("logitd_drift_up"), server.metric(alarm)) == (0, 1)
