import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitd
from tests.derived.tables import chances, entries, fitted, payments
from tests.service.lifecycle.loans import csv

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning")
DATES = ["opened", "paid"]
TRAINING, NEW = (payments(*each)[[*DATES, "y"]] for each in ((4_000,), (500, 1, "2031-01-06")))


def spelled(table, form):
    return table.assign(**{name: table[name].dt.strftime(form) for name in DATES})


@pytest.fixture(scope="module")
def model():
    return fitted(TRAINING, dates=DATES, shapes="auto")


def test_a_linear_model_is_the_one_on_features_made_by_pandas():
    def by_hand(table):
        parts = {
            f"{name} {form}": table[name].dt.strftime(f"_{form}")
            for name in DATES
            for form in ("%H", "%a", "%b")
        }
        return pd.DataFrame(parts).assign(
            days=(table.paid - table.opened).dt.total_seconds(), y=table.y
        )

    expected = chances(fitted(by_hand(TRAINING)), by_hand(NEW))
    assert_allclose(chances(fitted(TRAINING, dates=DATES), NEW), expected, rtol=1e-6)


def test_later_years_are_neither_withheld_nor_drift(api, model):
    assert list(entries(model))[:3] == ["days from opened to paid", "paid[hour]", "paid[weekday]"]
    key = api.post("/models", content=model.export()).json()["model_id"]
    week = NEW[NEW.paid.dt.month == 1]
    for rows in (NEW, pd.concat([week] * 3)):
        found = api.ok(f"/models/{key}/evaluate", csv(rows[DATES]))
        assert found["rows_withheld"] == 0
        assert not any(name.endswith("]") for name in found["drift"]["moved"])
    assert "paid[weekday]" in api.get(f"/models/{key}/report").text
    assert api.get(f"/models/{key}/scorecard").status_code == 200


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d %b %Y, %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S+05:30",
        "%Y/%m/%d %H:%M:%S.%f",
    ],
)
def test_any_spelling_gives_the_same_model_and_the_same_scores(model, form):
    own = fitted(spelled(TRAINING, form), dates=DATES, shapes="auto")
    expected = chances(model, NEW)
    assert_allclose(chances(own, NEW), expected)
    unclear = spelled(NEW, form)[NEW.paid.dt.day < 13]
    assert_allclose(chances(own, unclear), expected[unclear.index])


def test_the_hour_is_as_written_and_the_days_between_are_real(model):
    local = NEW.assign(
        **{name: NEW[name].dt.tz_localize("Asia/Kolkata") for name in DATES},
    )
    assert_allclose(chances(model, local), chances(model, NEW))
    unix = NEW.assign(paid=NEW.paid.astype("M8[s]").astype(int))
    assert_allclose(chances(model, unix), chances(model, NEW))
    rows = {
        "opened": ["2030-01-01T12:00Z", "2030-01-02T12:00+23:00"],
        "paid": ["2030-01-20T12:00Z"] * 2,
    }
    linear = fitted(TRAINING, dates=DATES).decide(rows, explain=2)
    assert "2030-01-02T12:00:00" in (linear["value_1"][1], linear["value_2"][1])


def test_doubt_about_day_and_month_is_refused_or_leaves_its_row_unscored(model):
    early = TRAINING[(TRAINING.paid.dt.day < 13) & (TRAINING.opened.dt.day < 13)]
    with pytest.raises(
        logitd.RefusedError, match=r"in 'opened'.*the day, the month or the year first"
    ):
        fitted(spelled(early, "%d/%m/%Y"), dates=DATES)
    found = model.decide(
        {"opened": ["2030-01-01 09:00"] * 4, "paid": ["01/02/2030", "21/01/2030", "soon", None]}
    )
    assert [each is None for each in found["probability"]] == [True, False, True, False]
    assert found["withheld"][3].startswith("paid: ")


def test_a_few_days_give_no_weekday_and_a_few_months_no_month():
    start = TRAINING.paid.min()
    for days, parts in ((5, ["hour"]), (90, ["hour", "weekday"])):
        rows = TRAINING.assign(paid=start + (TRAINING.paid - start) * (days / 800))[["paid", "y"]]
        found = entries(fitted(rows, dates=["paid"], shapes={"pairs": 0}))
        assert sorted(found) == [f"paid[{each}]" for each in parts]
    with pytest.raises(logitd.RefusedError, match="don't differ"):
        fitted({"paid": ["2024-01-01"] * 20, "y": np.arange(20) % 2}, dates=["paid"])


def test_each_row_keeps_its_own_zone(model):
    texts = ["2031-03-04T12:00:00+09:00", "2031-03-04T12:00:00-05:00"]
    written = {"opened": ["2031-02-01T10:00:00Z"] * 2, "paid": texts}
    typed = pd.DataFrame(written | {"paid": [pd.Timestamp(each) for each in texts]})
    assert_allclose(chances(model, typed), chances(model, written), rtol=1e-12)


def test_a_date_or_a_time_alone_is_withheld_if_both_count(model):
    opened = ["2031-02-01 10:00"] * 3
    found = model.decide({"opened": opened, "paid": ["2031-03-04", "2031-03-04 00:00", "12:00"]})
    reason = "paid: the model needs both the date and the time of day"
    assert found["withheld"][:2] == [reason, None]
    assert found["withheld"][2]
    day = pd.Timestamp("2031-03-04").date()
    assert model.decide({"opened": opened, "paid": [day] * 3})["withheld"] == [reason] * 3


def test_the_column_that_orders_the_rows_may_give_features():
    assert "paid[hour]" in entries(fitted(TRAINING, dates=DATES, time="paid", shapes="auto"))
