"""Each engine must give what the engine behind /predict gives."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitd
from logitd.exports.dialects import identifier
from tests.derived.tables import payments
from tests.servers import TINY
from tests.service.storage.test_released_formats import DOCUMENT, EXPECTED

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
AMOUNT, KIND, TABLE = 'am"ount\\ %s', "年龄'; --", 'lo"ans; drop'
KINDS = ["it's", 'say "x"', "back\\slash\\", "Ärger", "日本", "own"]


def table(rows, seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            AMOUNT: random.lognormal(3, 0.5, rows).round(2),
            "start": 1.7e9 + random.integers(0, 100, rows),
            "score": np.where(random.random(rows) < 0.1, -999, random.normal(size=rows)),
            KIND: random.choice(KINDS, rows),
            "grade": random.integers(1, 4, rows).astype(float),
            "flag": random.random(rows) < 0.4,
            "shift": random.normal(size=rows) / 4,
        }
    )
    is_own = data[KIND] == "own"
    logit = (
        np.sin(data[AMOUNT] / 8) * (1 + 3 * is_own)
        + data.score.clip(-2) * (data.grade - 1)
        + data.flag
    )
    data["label"] = (random.random(rows) < expit(logit)).astype(int)
    data.loc[random.random(rows) < 0.1, AMOUNT] = np.nan
    data.loc[random.random(rows) < 0.1, KIND] = None
    return data


TRAINING = table(3_000, 0).query("not (flag and grade == 3)")
NEW = table(300, 1).drop(columns="label")
for row, (column, value) in enumerate(
    [
        (AMOUNT, 1e6),
        (AMOUNT, -1),
        (AMOUNT, np.inf),
        (AMOUNT, 1e60),
        (AMOUNT, 20),
        ("start", np.nan),
        ("score", 7.5),
        (KIND, "boat"),
        (KIND, " OWN "),
        (KIND, ""),
        (KIND, "n.v."),
        ("grade", 7),
        ("grade", np.nan),
        ("shift", np.nan),
    ]
):
    NEW.loc[row, column] = value
COMMON = {"categorical": ["grade"], "exclude": ["shift"], "thresholds": {"up": 0.7, "down": 0.3}}
MODELS = {
    "linear": COMMON | {"gaps": [-999, "n.v."]},
    "no intercept": COMMON
    | {"intercept": False, "missing": "impute", "exclude": ["start", "shift"], "outside": "decide"},
    "splines and interactions": COMMON
    | {
        "missing": "impute",
        "gaps": [-999],
        "splines": {AMOUNT: 4, "score": 2},
        "interactions": [[AMOUNT, KIND], ["grade", "flag"], [AMOUNT, "score"]],
        "exclude": None,
        "offset": "shift",
    },
    "shapes": COMMON
    | {"shapes": {"special": {"score": [-999, 7.5]}, "bins": {AMOUNT: [10, 20, 35.05]}}},
    "costs by row": COMMON
    | {
        "missing": "impute",
        "gaps": [-999],
        "exclude": ["shift", AMOUNT],
        "thresholds": {
            "costs": {"false_positive": 20, "false_negative": AMOUNT, "undecided": 3},
            "max_undecided": 0.4,
        },
    },
    "scorecard": COMMON
    | {
        "shapes": {"max_bins": 4, "pairs": [[KIND, AMOUNT]]},
        "outside": "decide",
        "thresholds": {"up": 0.6, "down": None},
    },
}


@pytest.fixture(params=["duckdb", "postgresql", "sqlite"])
def engine(request):
    """Gives the probabilities and labels that a model's SQL finds for some rows."""
    dialect = request.param

    def connect():
        if dialect == "postgresql":
            return psycopg.connect(request.getfixturevalue("postgres").url)
        return {"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")

    def run(sql_of, data):
        data = data.assign(place=range(len(data)))
        types = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN"}
        columns = ", ".join(
            f"{identifier(name)} {types.get(data[name].dtype.kind, 'TEXT')}" for name in data
        )
        marks = ", ".join(["%s" if dialect == "postgresql" else "?"] * data.shape[1])
        with closing(connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"CREATE TABLE {identifier(TABLE)} ({columns})")
            rows = data.astype(object).where(data.notna(), None).to_numpy().tolist()
            cursor.executemany(f"INSERT INTO {identifier(TABLE)} VALUES ({marks})", rows)
            found = cursor.execute(sql_of(dialect, TABLE)).fetchall()
            names = [each[0] for each in cursor.description]
        assert sorted(names) == sorted([*data, "probability", "label"])
        found = pd.DataFrame(found, columns=names).sort_values("place")
        return found.probability.to_numpy(float), found.label.tolist()

    return run


@pytest.mark.parametrize("name", MODELS)
def test_sql_scores_and_labels_as_predict_does(engine, name):
    model = logitd.Classifier(**MODELS[name]).fit(TRAINING, "label")
    expected, (risks, labels) = model.decide(NEW), engine(model.sql, NEW)
    assert_allclose(risks, expected.probability, rtol=0, atol=1e-9)
    if MODELS[name].get("outside") == "decide":
        expected.loc[NEW[KIND] == "n.v.", "label"] = "undecided"
    assert labels == expected.label.tolist()
    assert expected.label.nunique() > 1


@pytest.mark.parametrize("name", ["linear", "scorecard"])
def test_a_spelling_that_only_the_service_knows_is_undecided(engine, name):
    model = logitd.Classifier(**MODELS[name]).fit(TRAINING, "label")
    rows = NEW[20:].assign(**{KIND: "ÄRGER."})
    assert model.decide(rows).label.nunique() > 1
    assert set(engine(model.sql, rows)[1]) == {"undecided"}


def test_a_bare_number_that_could_be_a_fraction_is_unscored(engine):
    model = logitd.Classifier().fit({"rate": [f"{20 + 30 * x}%" for (x,) in TINY["X"]]}, TINY["y"])
    assert_allclose(engine(model.sql, pd.DataFrame({"rate": [50, 0.5]}))[0], [0.7, np.nan])


def test_a_product_that_underflows_stops_no_query(engine):
    data = TRAINING.assign(other=TRAINING["shift"][::-1].to_numpy())[["shift", "other"]]
    model = logitd.Classifier(interactions=[["shift", "other"]]).fit(data, TRAINING.label)
    rows = pd.DataFrame({"shift": [1e-200, 5e-324, 0.1], "other": [1e-200, 0.1, 0.1]})
    assert_allclose(engine(model.sql, rows)[0], model.predict_proba(rows)[:, 1], atol=1e-9)


@pytest.mark.parametrize("kind", [float, bool])
def test_a_wide_model_stays_within_the_engines_limits(engine, kind):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(60, 1_005)).clip(0).astype(kind)).add_prefix("c")
    model = logitd.Classifier(penalty={"strength": 1}, outside="decide")
    model.fit(data, random.random(60) < 0.5)
    assert_allclose(engine(model.sql, data[:2])[0], model.predict_proba(data[:2])[:, 1], atol=1e-9)


def test_the_route_serves_a_model_of_format_1(api, engine):
    path = f"/models/{api.post('/models', json=DOCUMENT).json()['model_id']}/export"
    risks, _ = engine(
        lambda dialect, name: (
            api.get(path, params={"format": "sql", "dialect": dialect, "table": name}).text
        ),
        pd.DataFrame(EXPECTED["data"]),
    )
    assert_allclose(risks, np.array(EXPECTED["probabilities"], float), atol=1e-9)
    assert "`dialect`" in api.get(path, params={"format": "sql"}).text


def test_text_among_numbers_in_sqlite_is_no_zero():
    model = logitd.Classifier().fit(TINY["X"], TINY["y"])
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            "CREATE TABLE t (x1 TEXT); INSERT INTO t VALUES ('1'), ('one'), ('')"
        )
        found = connection.execute(model.sql("sqlite", "main.t")).fetchall()
    assert [row[0] for row in found] == [pytest.approx(0.7), None, None]


def test_rounding_and_a_third_value_are_treated_as_the_service_treats_them(engine):
    random = np.random.default_rng(0)
    values, steps = np.array([-99.9, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9]), random.integers(0, 7, 2_000)
    table = pd.DataFrame({"x": values[steps], "flag": random.choice([0.1, 0.7], 2_000)})
    model = logitd.Classifier(shapes="auto", thresholds={"up": 0.5, "down": 0.5})
    model.fit(table, random.random(2_000) < np.where(steps % 2, 0.9, 0.1))
    rows = pd.DataFrame({"x": [*values, 0.7], "flag": [0.1, 0.7] * 3 + [0.7, 0.4]})
    risks, labels = engine(model.sql, rows.astype("float32").astype(float))
    assert_allclose(risks, model.decide(rows).probability, rtol=0, atol=1e-9)
    assert labels == ["negative", "positive"] * 3 + ["negative", "undecided"]


@pytest.mark.parametrize("shapes", ["auto", None])
def test_dates_and_many_levels(engine, shapes):
    training, new = payments(5_000), payments(200, 1)
    columns = ["opened", "paid", "card", *["shop", "device"] * bool(shapes)]
    options = {"categorical": ["device"] * bool(shapes), "dates": ["opened", "paid"]}
    model = logitd.Classifier(features=columns, shapes=shapes, **options).fit(training, "y")
    new = new.astype({"opened": str, "paid": str}).drop(columns="y")
    for row, (column, value) in enumerate(
        [
            ("paid", None),
            ("paid", "soon"),
            ("paid", "2024-03-10"),
            ("paid", new.paid[3].replace(" ", "T") + ".25-09:30"),
            ("opened", new.opened[4][:16] + "Z"),
            ("opened", "1969-07-20 20:17:40+01"),
            ("shop", "SHOP-1"),
            ("shop", "new"),
            ("shop", None),
            ("device", "new"),
            ("device", "7.0"),
        ]
    ):
        new.loc[row, column] = value
    probabilities, labels = engine(model.sql, new)
    expected = model.decide(new)
    assert_allclose(probabilities, expected.probability, atol=1e-9)
    assert list(labels) == list(expected.label)
