import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.reference import NUMERIC, r, voters
from tests.servers import TINY
from tests.service.lifecycle.loans import WISH, codes, csv, loans, records
from tests.service.storage.test_released_formats import DOCUMENT, EXPECTED

EARLY, LATE = voters()[:500], voters()[500:]


def revise(api, model, file=None, **fields):
    return api.ok(f"/models/{model['model_id']}/revise", file, **fields)


def risks(api, model, table):
    return api.ok("/predict", csv(table), model_id=model["model_id"])["probabilities"]


@pytest.mark.parametrize(
    ("how", "fields", "expected"),
    [
        ("intercept", {}, "new_intercept"),
        ("slope", {}, "new_slope"),
        ("slope", {"offset": "shift"}, "new_slope_with_offset"),
    ],
)
def test_a_recalibration_is_rs(api, how, fields, expected):
    parent = api.ok("/fit", csv(EARLY), target="vote", features=NUMERIC, **fields)
    model = revise(api, parent, csv(LATE), target="vote", recalibrate=how)
    assert_allclose(risks(api, model, LATE[:6]), r("evaluation")[expected], rtol=1e-7)
    assert model["parent"]["model_id"] == parent["model_id"]
    assert model["inference"] is None
    assert "standard errors" in api.refused(
        "/predict", csv(LATE), model_id=model["model_id"], interval=0.9
    )


@pytest.mark.parametrize(
    "options",
    [
        {"shapes": "auto"},
        {"intercept": False, "missing": "impute"},
        {"splines": {"income": 3}, "interactions": [["income", "home"]], "missing": "impute"},
    ],
)
def test_every_kind_of_model_is_recalibrated_and_then_imports(api, options):
    parent, recent = (
        api.ok("/fit", csv(loans(2_000)), target="bad", **options),
        loans(2_000, 1, -0.5),
    )
    model = revise(api, parent, csv(recent), target="bad", recalibrate="slope")
    found = api.ok("/predict", csv(recent), model_id=model["model_id"], target="bad")
    assert_allclose(
        [found["metrics"][f"calibration_{name}"] for name in ("intercept", "slope")],
        [0, 1],
        atol=1e-6,
    )
    again = api.post("/models", content=api.get(f"/models/{model['model_id']}/export").content)
    assert risks(api, again.json(), recent) == found["probabilities"]
    assert api.get(f"/models/{model['model_id']}/report").status_code == 200


def test_other_thresholds_give_the_metrics_of_a_refit(api):
    table, band = csv(loans(1_000)), {"up": 0.7, "down": 0.25}
    parent = api.ok("/fit", table, target="bad", name="revised", description="first")
    model, refit = (
        revise(api, parent, thresholds=band),
        api.ok("/fit", table, target="bad", thresholds=band),
    )
    assert (model["name"], model["version"], model["description"]) == ("revised", 2, "first")
    for name in ("coefficients", "inference", "metrics", "thresholds", "warnings"):
        assert model[name] == refit[name]
    assert "metrics_estimated" in codes(revise(api, parent, thresholds={"up": 0.7123, "down": 0.2}))


def test_a_certificate_stays_only_with_its_scores_and_thresholds(api):
    parent = api.ok("/fit", csv(loans(4_000)), target="bad", thresholds=WISH)
    for fields in ({"description": "renamed"}, {"thresholds": parent["thresholds"]}):
        assert revise(api, parent, **fields)["certificate"] == parent["certificate"]
    moved = revise(api, parent, thresholds=parent["thresholds"] | {"down": 0.3})
    shifted = revise(api, parent, csv(loans(500, 1)), target="bad", recalibrate="intercept")
    for model in (moved, shifted):
        assert model["certificate"] is None
        assert "certificate_dropped" in codes(model)


def test_recalibrating_and_certifying_split_the_rows(api):
    parent = api.ok("/fit", csv(loans(4_000)), target="bad", thresholds=WISH, missing="impute")
    recent = loans(10_000, 1, -0.5).assign(month=np.arange(10_000) // 1_000)
    fields = {"target": "bad", "recalibrate": "intercept"}
    model = revise(api, parent, csv(recent), thresholds=WISH, time="month", **fields)
    assert model["certificate"]["calibration_rows"] == 7_000
    assert model["coefficients"] == pytest.approx(
        revise(api, parent, csv(recent[:3_000]), **fields)["coefficients"]
    )
    later = api.ok(
        f"/models/{model['model_id']}/evaluate", csv(loans(30_000, 2, -0.5)), target="bad"
    )
    assert later["certificate_check"]["negative"]["verdict"] == "holds"
    assert later["drift"]["baseline"] == "revision"


def test_rows_that_shaped_the_scores_certify_nothing(api):
    first, second = records(loans(600)), records(loans(600, 1))
    parent = api.ok("/fit", data=first, target="bad")
    model = revise(api, parent, data=second, target="bad", recalibrate="slope")
    for rows in (first, second):
        refusal = api.refused(
            f"/models/{model['model_id']}/revise", data=rows, target="bad", thresholds=WISH
        )
        assert "these very rows" in refusal


def test_a_model_of_grouped_rows_is_certified_on_groups(api):
    table = loans(3_000).assign(customer=np.arange(3_000) // 2)
    parent = api.ok("/fit", csv(table), target="bad", groups="customer")
    path, recent = f"/models/{parent['model_id']}/revise", loans(3_000, 1)
    assert "groups" in api.refused(path, csv(recent), target="bad", thresholds=WISH)
    model = api.ok(path, csv(recent.assign(customer=table.customer)), target="bad", thresholds=WISH)
    assert model["certificate"]["largest_group"] == 2


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "give `thresholds`"),
        ({"recalibrate": "slope"}, "needs fresh rows"),
        ({"thresholds": WISH}, "needs fresh rows"),
        ({"recalibrate": "slope", "X": [[0], [1]]}, "labels"),
        ({"recalibrate": "intercept", "X": [[0], [1]], "y": [1, 1]}, "both classes"),
        ({"recalibrate": "slope", "X": [[0], [1]], "y": [0, 1]}, "no finite slope"),
        ({"recalibrate": "slope", "X": TINY["X"], "y": [1 - y for y in TINY["y"]]}, "wrong way"),
        ({"thresholds": WISH, "X": [[0]], "y": [1]}, "too few"),
    ],
)
def test_refusals(api, fields, words):
    assert words in api.refused(f"/models/{api.ok('/fit', **TINY)['model_id']}/revise", **fields)


def test_a_retried_revision_makes_one_version(api):
    parents = [api.ok("/fit", **TINY, name="retried-revision")["model_id"] for _ in range(2)]
    first, again, other = (
        api.post(
            f"/models/{parent}/revise", json={"description": "x"}, headers={"idempotency-key": "r"}
        )
        for parent in (parents[0], *parents)
    )
    assert first.json() == again.json()
    assert other.status_code == 422


def test_a_format_1_model_has_no_baseline_until_it_is_revised_on_rows(api):
    model = api.post("/models", json=DOCUMENT).json()
    rows = EXPECTED["data"]
    api.ok("/predict", model_id=model["model_id"], data=rows)
    assert codes(api.get(f"/models/{model['model_id']}/drift").json()) == {"no_baseline"}
    assert "no_baseline" in codes(api.ok(f"/models/{model['model_id']}/evaluate", data=rows))
    classes = list(model["classes"].values())
    revised = revise(api, model, data=rows * 2, y=classes * len(rows), recalibrate="intercept")
    assert api.ok(f"/models/{revised['model_id']}/evaluate", data=rows)["drift"]["rows"] == len(
        rows
    )


def test_rows_are_known_again_in_any_order_form_or_precision(api):
    table, later = loans(1_500), loans(1_500, 1)
    model = api.ok("/fit", csv(table), target="bad")
    mended = revise(api, model, data=records(later), target="bad", recalibrate="intercept")
    for seen in (table, later):
        again = seen.sample(frac=1, random_state=0).iloc[:, ::-1].astype({"income": "float32"})
        again = again.assign(home=again.home.str.upper(), note=1).to_parquet()
        path = f"/models/{mended['model_id']}"
        assert "very rows" in api.refused(f"{path}/revise", again, target="bad", thresholds=WISH)
        assert "seen_rows" in codes(api.ok(f"{path}/evaluate", again, target="bad"))
    # The same customers with other outcomes are new rows.
    api.ok(f"{path}/revise", csv(table.assign(bad=later.bad)), target="bad", thresholds=WISH)


def test_withheld_rows_do_not_sway_a_recalibration(api):
    parent, fresh = api.ok("/fit", csv(loans(1_000)), target="bad"), loans(1_000, 1)
    mistyped = pd.concat([fresh, fresh[fresh.bad == 1][:30].assign(income=5_000.0)])
    plain, swayed = (
        revise(api, parent, csv(rows), target="bad", recalibrate="slope")["coefficients"]
        for rows in (fresh, mistyped)
    )
    assert swayed == pytest.approx(plain)
