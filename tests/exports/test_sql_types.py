"""SQL on a file as each engine loads it, against /predict on the same file."""

import csv
import io
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from numpy.testing import assert_allclose

import logitd

random, ROWS = np.random.default_rng(0), 600
TABLE = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "owner": random.choice(["Yes", "No"], ROWS),
        "rate": random.choice(["1.5", "2", "10", "0.25"], ROWS),
        "fee": random.choice(["1.50", "2.00", "10.10"], ROWS),
        "branch": random.choice(["01", "02", "10"], ROWS),
        "insured": random.integers(0, 2, ROWS),
        "income": random.choice(
            [*map(str, range(20, 90)), *["Missing", "n.v.", "NA", ""] * 5], ROWS
        ),
        "age": random.uniform(20, 70, ROWS).round(2),
    }
)
TABLE["probability"] = "high"
TABLE["label"] = (random.random(ROWS) < 0.2 + 0.3 * TABLE.insured + TABLE.age / 200).astype(int)
NEW = TABLE.assign(insured=TABLE.insured.map({0: "false", 1: "true"})).to_csv(index=False)
FIELDS = {
    "target": "label",
    "exclude": '["id", "probability"]',
    "categorical": '["rate", "fee", "branch"]',
    "gaps": '["Missing", "n.v."]',
    "missing": "impute",
    "thresholds": '{"up": 0.6, "down": 0.45}',
}
TYPES = "integer boolean numeric(4,2) real smallint boolean varchar(9) numeric(5,2) text integer"


def loaded(request, dialect, is_typed, folder):
    """A connection with the file as the table `new`."""
    header, *rows = csv.reader(io.StringIO(NEW))
    types = TYPES.split() if is_typed else ["text"] * len(header)
    create = f"CREATE TABLE new ({', '.join(map(' '.join, zip(header, types, strict=True)))})"
    if dialect == "postgresql":
        connection = psycopg.connect(request.getfixturevalue("postgres").url)
        with connection.execute(create).copy("COPY new FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(NEW)
    elif dialect == "sqlite":
        (connection := sqlite3.connect(":memory:")).execute(create)
        connection.executemany(f"INSERT INTO new VALUES ({', '.join('?' * len(header))})", rows)
    else:
        (file := folder / "new.csv").write_text(NEW)
        load = f"CREATE TABLE new AS FROM '{file}'"
        (connection := duckdb.connect()).execute(
            f"{create}; COPY new FROM '{file}'" if is_typed else load
        )
    return connection


@pytest.mark.parametrize("shapes", [{}, {"shapes": "auto"}], ids=["linear", "shapes"])
@pytest.mark.parametrize("is_typed", [True, False], ids=["typed", "as loaded"])
@pytest.mark.parametrize("dialect", ["duckdb", "postgresql", "sqlite"])
def test_the_types_of_a_loaded_file_and_a_label_of_its_own_change_nothing(
    api, request, tmp_path, dialect, is_typed, shapes
):
    fitted = api.post(
        "/fit", files={"file": TABLE.to_csv(index=False)}, data=FIELDS | shapes
    ).json()
    model = fitted["model_id"]
    expected = api.post("/predict", files={"file": NEW}, data={"model_id": model}).json()
    query = {"format": "sql", "dialect": dialect, "table": "new"}
    # PostgreSQL has no way to leave a column out of `*`.
    query |= {"keep": ["id", "label"]} if dialect == "postgresql" else {}
    export = api.get(f"/models/{model}/export", params=query).text
    outcome = '"label:1"' if dialect == "sqlite" else "label_1"
    with closing(loaded(request, dialect, is_typed, tmp_path)) as connection:
        wanted = f"SELECT probability, label, {outcome} FROM ({export}) AS scored"
        found = connection.execute(f"{wanted} ORDER BY CAST(id AS INTEGER)").fetchall()
    risks, labels, outcomes = zip(*found, strict=True)
    assert_allclose(np.array(risks, float), expected["probabilities"], rtol=0, atol=1e-9)
    assert list(labels) == expected["labels"]
    assert len(set(labels)) == 3
    assert list(map(int, outcomes)) == TABLE.label.tolist()


@pytest.mark.filterwarnings("ignore::logitd.DataWarning")
@pytest.mark.parametrize(
    ("option", "values", "scored"),
    [
        ("categorical", ["1.1", "1.10", "1.2"], [False, False, True]),
        ("dates", [f"2024-01-01T{hour}:00:00+05:00" for hour in (10, 15, 20)], [False] * 3),
        ("dates", [f"2024-01-01T{hour}:00:00Z" for hour in (10, 15, 20)], [True] * 3),
    ],
)
def test_what_loading_has_lost_leaves_a_row_unscored(tmp_path, option, values, scored):
    model = logitd.Classifier(**{option: ["v"]}).fit({"v": values * 200}, TABLE.label)
    (file := tmp_path / "new.csv").write_text("\n".join(["v", *values]))
    with closing(duckdb.connect()) as connection:
        connection.execute(f"SET TimeZone = 'UTC'; CREATE TABLE new AS FROM '{file}'")
        found = connection.execute(f"SELECT probability FROM ({model.sql('duckdb', 'new')})")
        risks = np.array(found.fetchall(), float).ravel()
    assert_allclose(risks, np.where(scored, model.predict_proba({"v": values})[:, 1], np.nan))
