"""The files in tests/stored were written by the releases themselves, and are never made again."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from numpy.testing import assert_allclose

from logitd.service.storage.backup import back_up, restore
from logitd.service.storage.database import Database
from logitd.service.storage.postgres import postgres_engine
from logitd.service.storage.schema import metadata
from tests.service.storage.test_models import edited

STORED = Path(__file__).parents[2] / "stored"
DOCUMENT, EXPECTED, KINDS = (
    json.loads((STORED / f"format-1{name}.json").read_text())
    for name in ("", "-predictions", "-kinds")
)

PINNED = {
    "name": "loans",
    "pinned": 1,
    "serving": 1,
    "versions": [1],
    "history": [{"version": 1, "at": None, "by": None}],
}


def store_of(schema, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((STORED / f"schema-{schema}.sql").read_text())
    return path


def connected(address):
    url = str(address) if "://" in str(address) else f"sqlite:///{address}"
    return sa.create_engine(url, poolclass=sa.NullPool).connect()


def differences(address):
    """Between a store's tables, once it has been opened, and today's."""
    Database(address, 0).close()
    with connected(address) as connection:
        return compare_metadata(MigrationContext.configure(connection), metadata)


def test_a_migrated_store_has_the_tables_of_a_new_one(tmp_path):
    assert differences(str(store_of(1, tmp_path / "old.db"))) == []


def contents(connection):
    """A store's columns, and the rows that a backup holds."""
    tables = sa.MetaData()
    tables.reflect(connection)
    columns = {name: {(c.name, c.nullable) for c in each.c} for name, each in tables.tables.items()}
    kept = tables.tables.keys() & {"logitd_models", "logitd_pins"}
    rows = {name: connection.execute(tables.tables[name].select()).all() for name in kept}
    version = connection.exec_driver_sql("SELECT schema_version FROM logitd_state").scalar()
    return version, columns, rows


def contents_at(address):
    with connected(address) as connection:
        return contents(connection)


@pytest.mark.parametrize("schema", [1, 2])
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_released_store_is_backed_up_upgraded_and_taken_back(postgres, tmp_path, schema, kind):
    released, backup = contents_at(store_of(schema, tmp_path / "released.db")), tmp_path / "backup"
    address = str(store_of(schema, tmp_path / "live.db"))
    if kind == "postgresql":
        restore(address := postgres.new_database(), tmp_path / "released.db", keep_schema=True)
    back_up(address, backup)
    assert contents_at(address) == contents_at(backup) == released
    assert differences(address) == []
    restore(address, backup, keep_schema=True)
    assert contents_at(address) == released


def test_a_backup_of_schema_1_restores_and_stays_as_it_was(serve, tmp_path):
    backup = store_of(1, tmp_path / "old.db")
    before = backup.read_bytes()
    assert restore(str(tmp_path / "new.db"), backup) == 1
    assert serve(store=tmp_path / "new.db").get("/names/loans").json() == PINNED
    assert backup.read_bytes() == before


def test_two_replicas_migrate_postgresql_at_once(serve, postgres, tmp_path):
    old, tables = sa.create_engine(f"sqlite:///{store_of(1, tmp_path / 'old.db')}"), sa.MetaData()
    tables.reflect(old)
    for column in (column for table in tables.tables.values() for column in table.c):
        column.type = column.type.as_generic()
    new, _ = postgres_engine(postgres.url, 5)
    with old.connect() as source, new.begin() as target:
        tables.create_all(target)
        for name in ("logitd_state", "logitd_models", "logitd_names"):
            table = tables.tables[name]
            columns = [each for each in table.c if each.name != "position"]
            target.execute(
                table.insert(),
                [dict(row) for row in source.execute(sa.select(*columns)).mappings()],
            )
    new.dispose()
    with ThreadPoolExecutor(2) as threads:
        servers = list(threads.map(lambda _: serve(store=postgres.url), range(2)))
    for server in servers:
        assert server.get("/models/loans/export").json() == DOCUMENT
        assert server.get("/names/loans").json() == PINNED
    assert servers[0].ok("/models/loans/revise", description="migrated")["version"] == 2


def test_two_replicas_open_a_store_of_schema_1_at_once(serve, tmp_path):
    store_of(1, tmp_path / "old.db")
    with ThreadPoolExecutor(2) as threads:
        servers = list(threads.map(lambda _: serve(store=tmp_path / "old.db"), range(2)))
    for server in servers:
        assert server.get("/models/loans/export").json() == DOCUMENT
        assert server.get("/names/loans").json() == PINNED
        assert server.get("/models/loans/report").status_code == 200
        for model in ("loans", server.post("/models", json=DOCUMENT).json()["model_id"]):
            result = server.ok("/predict", model_id=model, data=EXPECTED["data"], interval=0.95)
            assert result["probabilities"] == pytest.approx(EXPECTED["probabilities"], rel=1e-12)
            assert result["intervals"][0] == pytest.approx(EXPECTED["first_interval"], rel=1e-12)
            assert holds(result["certificate"], DOCUMENT["summary"]["certificate"])


def test_a_store_of_schema_2_opens_whole(serve, tmp_path):
    """It has a linear model, a revision of that, and learned shapes."""
    expected = json.loads((STORED / "format-2-predictions.json").read_text())
    path = store_of(2, tmp_path / "old.db")
    with closing(sqlite3.connect(path)) as database, database:
        # Counts expire, so they are moved to today.
        database.execute("UPDATE logitd_daily_counts SET day = ?", [time.time() // 86_400])
        database.execute("UPDATE logitd_watches SET last_day = ?", [time.time() // 86_400])
        documents = dict(database.execute("SELECT version, document FROM logitd_models"))
    server = serve(store=path)
    assert holds(server.get("/names/loans").json(), expected["name"])
    assert server.get("/models/loans/drift").json()["rows"] == len(expected["data"])
    for version, document in documents.items():
        stored, reply = f"loans@{version}", expected["versions"][str(version)]
        assert server.get(f"/models/{stored}/export").json() == json.loads(document)
        assert server.get(f"/models/{stored}/report").status_code == 200
        for model in (stored, server.post("/models", content=document).json()["model_id"]):
            result = server.ok("/predict", model_id=model, data=expected["data"])
            found, released = (np.array(each["probabilities"], float) for each in (result, reply))
            assert_allclose(found, released, rtol=1e-11)
            assert result["labels"] == reply["labels"]
            assert holds(result["certificate"], reply["certificate"])


def holds(found, stored):
    """Whether `found` has all that was stored. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored, strict=True))
    return found == stored


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_format_1_model_imports_whole_and_scores_the_same(api, kind):
    case = KINDS[kind]
    model = api.post("/models", json=case["document"]).json()
    assert holds(model, case["document"]["summary"])
    again = api.post("/models", content=api.get(f"/models/{model['model_id']}/export").content)
    result = api.ok("/predict", case["file"], model_id=again.json()["model_id"], **case["fields"])
    expected = case["reply"]
    assert result["labels"] == expected["labels"]
    for field in expected.keys() & {"probabilities", "intervals"}:
        assert_allclose(result[field], expected[field], rtol=1e-11)
    for found, reasons in zip(result["reasons"], expected["reasons"], strict=True):
        assert sizes(found) == pytest.approx(sizes(reasons))


def sizes(reasons):
    return {each["feature"]: each["contribution"] for each in reasons}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("parameters/coefficients/2", 5),
        ("parameters/scale/2", 0),
        ("parameters/means", [1]),
        ("parameters/covariance", "AAAA"),
        ("encoding/interactions", [["age", "x9"]]),
        ("encoding/inputs/0/knots", [1, 1]),
        ("summary/coefficients", {"a": 1}),
        ("summary/thresholds/up", 7),
    ],
)
def test_a_damaged_format_1_document_is_refused(api, path, value):
    assert api.post("/models", json=edited(DOCUMENT, path, value)).status_code == 422


def test_a_format_1_model_withholds_what_is_plainly_far_out(api):
    model = api.post("/models", json=DOCUMENT).json()["model_id"]
    usual = {"age": 40, "income": 52, "debt_ratio": 0.3, "purpose": "car", "housing": "own"}
    changes = [
        {},
        {"income": 400},
        {"income": 52_000},
        {"debt_ratio": -999},
        {"age": 119},
        {"age": None},
    ]
    result = api.ok("/predict", model_id=model, data=[usual | each for each in changes])
    assert [each["row"] for each in result["withheld"]] == [2, 3, 4]
    assert [each["row"] for each in result["unscored"]] == [5]


def test_a_format_1_model_withholds_combinations_that_its_training_lacked(api):
    case = json.loads((STORED / "format-1-crossing.json").read_text())
    model = api.post("/models", json=case["document"]).json()["model_id"]
    result = api.ok("/predict", model_id=model, data=case["all"])
    found = [row for row in range(len(case["all"])) if case["all"][row] not in case["trained"]]
    assert [each["row"] for each in result["withheld"]] == found != []
    assert result["certificate"]["unit"] == "group"


@pytest.mark.parametrize(("side", "cut"), [("down", 0.4), ("down", 0.1), ("up", 0.5)])
def test_a_format_1_export_with_a_certified_threshold_edited_is_refused(api, side, cut):
    document = edited(DOCUMENT, f"summary/thresholds/{side}", cut)
    assert "not those that were certified" in api.refused("/models", **document)


def test_so_is_one_whose_threshold_was_moved_on_beyond_all_its_scores(api):
    document = json.loads((STORED / "format-1-crossing.json").read_text())["document"]
    assert document["summary"]["metrics"]["coverage"] == 1
    document = edited(document, "summary/certificate/positive/target", 0.3)
    assert "not those that were certified" in api.refused("/models", **document)


@pytest.mark.parametrize("kind", KINDS)
def test_a_format_1_model_has_effects_but_no_counts(api, kind):
    model = api.post("/models", json=KINDS[kind]["document"]).json()
    effects = api.get(f"/models/{model['model_id']}/effects").json()["effects"]
    assert {name for each in effects for name in each["inputs"]} == set(model["features"])
    assert {each["rows"] for effect in effects for each in effect["bins"]} == {None}
    assert api.get(f"/models/{model['model_id']}/plots/effect_1.svg").status_code == 200


FORMAT_2_KINDS = json.loads((STORED / "format-2-kinds.json").read_text())


@pytest.mark.parametrize("kind", ["double", "single", "narrow"])
def test_a_format_2_model_scores_its_own_values_the_same_in_either_precision(api, kind):
    case = FORMAT_2_KINDS[kind]
    model = api.post("/models", json=case["document"]).json()["model_id"]
    again = api.post("/models", content=api.get(f"/models/{model}/export").content).json()
    forms = [case["values"]]
    if kind != "narrow":
        forms += [np.float32(forms[0]).tolist(), np.round(forms[0], 2).tolist()]
    for values in forms:
        found = api.ok("/predict", model_id=again["model_id"], data={"x": values})
        assert_allclose(found["probabilities"], case["probabilities"], rtol=1e-11)
    # On so few rows, format 2's intervals were too narrow.
    assert api.get(f"/models/{model}/effects").json()["effects"][0]["bins"][0]["ci"] is None


def test_a_format_2_model_keeps_its_groups_and_has_its_score_tested(api):
    document = FORMAT_2_KINDS["grouped"]["document"]
    model = api.post("/models", json=document).json()
    assert holds(model["certificate"], document["report"]["certificate"])
    assert (model["groups"], model["certificate"]["method"]) == ("town", "betting")
    result = api.ok(f"/models/{model['model_id']}/evaluate", data={"x": [1.9] * 200})
    assert result["drift"]["score"]["moved"]
