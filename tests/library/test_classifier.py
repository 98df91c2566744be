import inspect
import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import logitd
from logitd.core.data.partitions import in_threads
from logitd.library.engine import engine
from logitd.readers.options import FileOptions, TrainingOptions
from tests.core.helpers import simulate
from tests.reference import NUMERIC, r, voters
from tests.service.lifecycle.loans import WISH, loans

pytestmark = pytest.mark.filterwarnings("ignore::logitd.DataWarning", "ignore:.*does not inherit")
X, Y = simulate(300, 4)
NOT_MET = {"check_sample_weight_equivalence_on_sparse_data": "The inner folds are random"}
NOT_MET_BY_THE_LINEAR_MODEL = NOT_MET | {
    "check_estimators_nan_inf": "As R does, it drops a row with a gap, with a warning",
    "check_sample_weight_equivalence_on_dense_data": "Its data is wider than it is long",
}


@parametrize_with_checks(
    [logitd.Classifier(), logitd.Classifier(shapes="auto", weight_kind="frequency")],
    expected_failed_checks=lambda model: NOT_MET if model.shapes else NOT_MET_BY_THE_LINEAR_MODEL,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options", [{"shapes": "auto"}, {"penalty": {"strength": "cv"}}, {"thresholds": WISH}]
)
def test_whole_weights_repeat_rows_only_in_a_plain_linear_fit(options):
    weights = 1 + np.arange(len(Y)) % 3
    assert logitd.Classifier().fit(X, Y, weights).summary().statistics["weight_kind"] == "frequency"
    with pytest.raises(logitd.RefusedError, match="weight_kind"):
        logitd.Classifier(**options).fit(X, Y, weights)


def test_it_has_every_option_of_fit():
    about_files = FileOptions.model_fields.keys() - {"decimal"}
    wanted = TrainingOptions.model_fields.keys() - about_files - {"y", "target"}
    assert wanted <= inspect.signature(logitd.Classifier).parameters.keys()


def test_it_gives_rs_numbers_and_prints_as_r_does():
    table = voters()
    model = logitd.Classifier().fit(
        table[NUMERIC], table.vote, table["count"], offset=table["shift"]
    )
    assert_allclose([*model.intercept_, *model.coef_[0]], r("weighted")["coefficients"], rtol=1e-7)
    assert_allclose(
        model.predict_proba(table[:20], offset=table["shift"][:20])[:, 1],
        r("weighted")["fitted"],
        rtol=1e-7,
    )
    (line,) = (each for each in repr(model.summary()).splitlines() if each.startswith("selfLR"))
    estimate, error = (r("weighted")[name][3] for name in ("coefficients", "errors"))
    assert line.split() == [
        "selfLR",
        f"{estimate:.5g}",
        f"{error:.5g}",
        f"{estimate / error:.3f}",
        "<",
        "2e-16",
        "***",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "impute", "splines": {"income": 3}, "interactions": [("income", "home")]},
        {"shapes": "auto", "thresholds": WISH, "seed": np.int64(3)},
        {"penalty": {"strength": "cv", "l1_ratio": 1}, "positive": "0"},
    ],
)
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_its_results_are_the_services(api, options, kind):
    client, table, new = (
        logitd.Client(api.url),
        kind(loans(1_500)),
        loans(40, 1).set_axis(range(100, 140)),
    )
    new.loc[100, "home"], new.loc[101, "income"] = "boat", 52_000
    served, own = (
        client.fit(table, target="bad", **options),
        logitd.Classifier(**options).fit(table, "bad"),
    )
    for name in (
        "coefficients",
        "inference",
        "thresholds",
        "certificate",
        "metrics",
        "warnings",
        "options",
    ):
        assert own.summary()[name] == served[name]
    expected = client.predict(served, kind(new), explain=2, keep=["bad"])
    for other in (
        own,
        client.download(served),
        client.download(client.upload(own)),
        pickle.loads(pickle.dumps(own)),
    ):
        assert other.decide(kind(new), explain=2, keep=["bad"]).equals(expected)
        event = list(other.classes_).index(served["classes"]["positive"])
        assert_allclose(
            other.predict_proba(kind(new))[:, event], expected["probability"].to_numpy(), rtol=1e-15
        )


def test_it_works_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), logitd.Classifier())
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12)
    assert_allclose(
        *(cross_val_score(each, X, Y, scoring="neg_log_loss") for each in (pipeline, peer))
    )
    grid = {"classifier__penalty": [{"strength": each} for each in np.array([1e-3, 1e3])]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X, Y)
    assert search.best_params_ == {"classifier__penalty": {"strength": 1e-3}}
    table = loans(600)
    assert (
        cross_val_score(
            logitd.Classifier(shapes="auto"), table.drop(columns="bad"), table.bad
        ).min()
        > 0.6
    )


def test_it_leaves_the_blas_threads_as_it_found_them():
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda _: logitd.Classifier().fit(X, Y).predict(X), range(20)))
        with pytest.raises(logitd.RefusedError, match="penalty"):
            logitd.Classifier(penalty="lasso").fit(X, Y)
        assert threadpool_info() == before


def test_it_is_never_silent_about_a_guess_or_a_doubtful_row():
    with pytest.warns(logitd.DataWarning) as caught:
        model = logitd.Classifier().fit(X, np.where(Y, "bad", "good"))
    assert "'good' is taken for the event" in str(caught[0].message)
    assert caught[0].filename == __file__
    with pytest.warns(logitd.DataWarning, match="withheld: 1 rows"):
        model.predict([[0, 0, 0, 1e6]])
    with pytest.raises(logitd.RefusedError, match=r"row 1 \(x4: missing value\)"):
        model.predict([[0, 0, 0, 0], [0, 0, 0, None]])
    assert model.decide(np.array([[0, 0, 0, np.nan]])).label.tolist() == ["undecided"]


def test_an_array_follows_the_order_of_the_frame_that_was_fitted():
    table = pd.DataFrame(X, columns=list("abcd")).assign(customer_id=range(300))[
        ["customer_id", *"dcba"]
    ]
    model = logitd.Classifier().fit(table, Y)
    assert model.summary().features == list("dcba")
    assert_allclose(model.predict_proba(table.to_numpy()), model.predict_proba(table[list("abcd")]))
    assert_allclose(
        logitd.Classifier().fit(X, Y).predict_proba(table[list("abcd")]), model.predict_proba(table)
    )


@pytest.fixture(scope="module")
def signal():
    """`x` matters most, `z` a little, and the others not at all."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1_500, 3)), columns=["noise", "x", "z"])
    X.insert(0, "customer_id", np.arange(len(X)))
    return X, random.random(len(X)) < 1 / (1 + np.exp(-2 * X.x - 0.7 * X.z))


@pytest.mark.filterwarnings("ignore::logitd.DataWarning")
def test_coef_has_a_value_for_each_input_or_does_not_exist(signal):
    X, y = signal
    model = logitd.Classifier().fit(X.assign(flag=X.noise > 1), y)
    expected = LogisticRegression(alpha=0, tol=1e-10).fit(X.assign(flag=X.noise > 1).iloc[:, 1:], y)
    assert_allclose(model.coef_[0], [0, *expected.coef_[0]], atol=1e-5)
    gaps = X.assign(noise=X.noise.where(X.z < 1))
    for options in ({"missing": "impute"}, {"shapes": "auto"}):
        model = logitd.Classifier(**options).fit(gaps, y)
        assert not hasattr(model, "coef_")
        assert model.feature_importances_.argsort()[[0, -1]].tolist() == [0, 2]


@pytest.mark.filterwarnings("ignore::logitd.DataWarning")
def test_features_are_selected_by_their_importance(signal):
    chosen = RFE(logitd.Classifier(shapes="auto"), n_features_to_select=2).fit(*signal)
    assert chosen.get_feature_names_out().tolist() == ["x", "z"]


@pytest.mark.filterwarnings("ignore::logitd.DataWarning")
def test_weights_are_routed_through_a_pipeline(signal):
    X, y = signal[0][["x", "z"]], signal[1]
    weights = 1 + 2 * y.to_numpy()
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(logitd.Classifier()).fit(X, y).score(X, y) > 0.7
        last = logitd.Classifier().set_fit_request(sample_weight=True)
        routed = make_pipeline(last).fit(X, y, sample_weight=weights)[-1]
    assert_allclose(routed.intercept_, logitd.Classifier().fit(X, y, weights).intercept_)


def test_shap_may_take_the_names_away(signal):
    model = logitd.Classifier().fit(X := signal[0][["x", "z"]], signal[1])
    expected, model.feature_names_in_ = model.predict_proba(X), None
    assert_allclose(model.predict_proba(X.to_numpy()), expected)


def test_the_threads_are_those_of_the_cores_that_the_process_may_use():
    def thread_of(_):
        time.sleep(0.02)
        return threading.get_ident()

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with engine():
            assert len(set(in_threads(thread_of, range(4)))) == 1
    finally:
        os.sched_setaffinity(0, cores)
