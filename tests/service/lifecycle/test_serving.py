import datetime
import io
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logitd.readers.formats import ARROW
from tests.servers import TINY
from tests.service.lifecycle.loans import csv, loans, records

ROW = {"income": 20.5, "arrears": 1, "home": "own"}


@pytest.fixture(scope="module", params=[{"missing": "impute"}, {"shapes": "auto"}])
def model(api, request):
    return api.ok("/fit", csv(loans(1_000)), target="bad", name="kept", **request.param)


def table_reply(api, accept, file, **fields):
    response = api.post("/predict", files={"file": file}, data=fields, headers={"accept": accept})
    assert response.status_code == 200, response.text
    return response


def test_kept_cells_come_back_as_they_came(api, model):
    ids = ["007", 7, 2**70, None, True, 1.5]
    found = api.ok(
        "/predict",
        model_id=model["model_id"],
        data=[ROW | {"id": each} for each in ids],
        keep=["ID"],
    )
    assert [(type(each), each) for each in found["kept"]["ID"]] == [
        (type(each), each) for each in ids
    ]
    assert (found["name"], found["version"]) == ("kept", model["version"])


def test_a_csv_reply_begins_with_them_and_holds_no_formula(api, model):
    ids = ["007", " a,b ", "-12", "=1+1", "1e5"]
    file = csv(pd.DataFrame([ROW | {"=id": each} for each in ids]))
    response = table_reply(api, "text/csv", file, model_id="kept", keep="=id")
    found = pd.read_csv(io.BytesIO(response.content), dtype=str)
    assert list(found.columns[:2]) == ["'=id", "probability"]
    assert found["'=id"].tolist() == ["007", " a,b ", "-12", "'=1+1", "1e5"]
    assert (response.headers["x-model-name"], response.headers["x-model-version"]) == (
        "kept",
        str(model["version"]),
    )


def test_an_arrow_reply_keeps_their_types(api, model):
    extra = {"id": "007", "day": datetime.date(2026, 1, 31), "amount": Decimal("1.10"), "label": 1}
    table, file = pa.Table.from_pylist([ROW | extra]), io.BytesIO()
    pq.write_table(table, file)
    names = ["id", "day", "amount"]
    response = table_reply(api, ARROW, file.getvalue(), model_id="kept", keep=names)
    assert pa.ipc.open_stream(response.content).read_all().select(names) == table.select(names)
    found = api.ok("/predict", file.getvalue(), model_id="kept", keep=[*names, "label"])["kept"]
    assert found == {"id": ["007"], "day": ["2026-01-31"], "amount": ["1.10"], "label": [1]}
    clash = api.post(
        "/predict",
        files={"file": file.getvalue()},
        data={"model_id": "kept", "keep": "label"},
        headers={"accept": ARROW},
    )
    assert "of its own" in clash.text
    assert "no column 'nothing'" in api.refused(
        "/predict", file.getvalue(), model_id="kept", keep="nothing"
    )


@pytest.mark.parametrize(("toward", "sign"), [("positive", 1), ("negative", -1)])
def test_reasons_toward_a_label_are_those_that_pushed_that_way(api, model, toward, sign):
    rows = records(loans(450, 1))
    every, chosen = (
        api.ok("/predict", model_id=model["model_id"], data=rows, explain=explain)["reasons"]
        for explain in (3, {"top": 2, "toward": toward})
    )
    assert chosen == [
        [each for each in own if sign * each["contribution"] > 0][:2] for own in every
    ]
    assert [{each["feature"]: each["value"] for each in own} for own in every] == [
        {name: row[name] for name in ROW} for row in rows
    ]
    response = table_reply(
        api,
        ARROW,
        csv(loans(450, 1)),
        model_id=model["model_id"],
        explain=f'{{"top": 2, "toward": "{toward}"}}',
    )
    names = pa.ipc.open_stream(response.content).read_all()["reason_2"].to_pylist()
    assert names == [own[1]["feature"] if len(own) > 1 else None for own in chosen]


def test_a_challenger_waits_and_a_name_keeps_its_pins(api):
    def served():
        found = api.ok("/predict", model_id="contest", X=[[1]])["version"]
        assert api.get("/names/contest").json()["serving"] == found
        return found

    api.ok("/fit", **TINY, name="contest", promote=False, description="a first try")
    assert "promoted" in api.refused("/predict", status=404, model_id="contest", X=[[1]])
    api.ok("/fit", **TINY, name="contest")
    api.ok("/models/contest/revise", thresholds={"up": 0.6, "down": 0.4}, promote=False)
    assert served() == 2
    api.put("/names/contest", json={"version": 1})
    assert served() == 1
    history = api.put("/names/contest", json={"version": None}).json()["history"]
    assert served() == 2
    assert [each["version"] for each in history] == [1, None]
    assert api.get("/models?name=contest").json()["models"][-1]["description"] == "a first try"
    assert "give `name`" in api.refused("/fit", **TINY, promote=False)


def test_a_model_shows_its_options_and_knows_its_rows_again(api):
    first, second, third = (
        api.get(f"/models/{api.ok('/fit', **TINY | fields)['model_id']}").json()
        for fields in ({}, {"penalty": "firth", "data_name": "june"}, {"y": TINY["y"][::-1]})
    )
    assert (second["options"], second["data"]["name"]) == ({"penalty": "firth"}, "june")
    assert first["data"]["sha256"] == second["data"]["sha256"] != third["data"]["sha256"]


def test_a_name_is_not_handed_over_by_accident(api):
    def made(path, **fields):
        reply = api.ok(path, **fields)
        is_served = api.get("/names/careful").json()["serving"] == reply["version"]
        assert is_served != any(each["code"] == "not_promoted" for each in reply["warnings"])
        return is_served

    hopeless = TINY | {"name": "careful", "thresholds": {"max_error": {"among_negative": 0.001}}}
    assert made("/fit", **hopeless)
    assert made("/fit", **TINY, name="careful")
    assert not made("/fit", **hopeless)
    document = api.get("/models/careful@3/export").content
    assert api.post("/models?name=careful", content=document).json()["version"] == 4
    band = {"thresholds": {"up": 0.6, "down": 0.4}}
    assert made("/models/careful/revise", **band)
    assert not made("/models/careful@2/revise", **band)
    # The served version is an earlier revision of the same fit, and these are newer rows.
    assert made("/models/careful@2/revise", **TINY, recalibrate="intercept")
    assert not made("/models/careful@1/revise", **TINY, recalibrate="intercept")
    assert made("/models/careful@6/revise", **band, promote=True)
    assert made("/fit", **hopeless, promote=True)
