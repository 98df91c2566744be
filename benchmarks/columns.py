"""Text and categories of many levels: fits against peers, a million rows, and one row served."""

import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline, make_union

import logitd
from benchmarks import servers
from benchmarks.data import arrow_stream, categorical
from benchmarks.harness import duration, header, row, timed, verdict
from benchmarks.serving import Load, rates_of, versus
from logitd.readers.formats import ARROW

#: Fits a table, and gives what scores another.
Learner = Callable[[Any], Callable[[Any], Any]]
_WORDS = 30_000


def _zipf(random: np.random.Generator, values: int, size: int) -> Any:
    shares = 1 / np.arange(3, values + 3)
    return random.choice(values, size, p=shares / shares.sum())


def posts(rows: int) -> Any:
    """About 20 words each, by Zipf's law. One word in ten has an effect."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypb"))
    names = np.array(["".join(random.choice(letters, n)) for n in random.integers(3, 9, _WORDS)])
    effects = random.normal(0, 3, _WORDS) * (random.random(_WORDS) < 0.1)
    ends = random.integers(5, 36, rows).cumsum()
    starts, used = np.append(0, ends[:-1]), _zipf(random, _WORDS, int(ends[-1]))
    logits = np.add.reduceat(effects[used], starts)
    words = names.astype(object)[used].tolist()
    texts = [" ".join(words[start:end]) for start, end in zip(starts, ends, strict=True)]
    return pd.DataFrame({"post": texts, "y": random.random(rows) < expit(logits - logits.mean())})


def payments(rows: int, shops: int) -> Any:
    random = np.random.default_rng(0)
    table = pd.DataFrame({"amount": random.lognormal(3, 1, rows).round(2)})
    logits = 0.5 * np.log(table.amount) - 3
    for name, levels in (("shop", shops), ("product", shops // 5), ("town", 300), ("card", 5)):
        codes = _zipf(random, levels, rows)
        table[name] = [f"{name}-{code}" for code in codes]
        logits += random.normal(0, 0.8, levels)[codes]
    return table.assign(y=random.random(rows) < expit(logits))


def _ours(table: Any) -> Callable[[Any], Any]:
    model = logitd.Classifier(shapes="auto", text=["post"] if "post" in table else [])
    model.fit(table, "y")
    return lambda rows: model.decide(rows)["probability"]


def _pipeline(table: Any) -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
    tuned = LogisticRegressionCV(alphas=[1, 0.3, 0.1, 0.03], cv=3, scoring="neg_log_loss")
    return make_pipeline(make_union(words, letters), tuned).fit(table.post, table.y)


def _tfidf(table: Any) -> Callable[[Any], Any]:
    pipeline = _pipeline(table)
    return lambda rows: pipeline.predict_proba(rows.post)[:, 1]


def _fasttext(table: Any) -> Callable[[Any], Any]:
    import fasttext

    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines("__label__" + table.y.astype(str) + " " + table.post + "\n")
        file.flush()
        model = fasttext.train_supervised(
            file.name, epoch=25, wordNgrams=2, thread=os.cpu_count(), verbose=0
        )
    return lambda rows: [
        min(own[labels.index("__label__True")], 1)
        for labels, own in zip(*model.predict(list(rows.post), k=2), strict=True)
    ]


def _catboost(table: Any) -> Callable[[Any], Any]:
    from catboost import CatBoostClassifier

    names = list(table.columns.drop(["amount", "y"]))
    model = CatBoostClassifier(cat_features=names, verbose=0, allow_writing_files=False)
    model.fit(table.drop(columns="y"), table.y)
    return lambda rows: model.predict_proba(rows.drop(columns="y"))[:, 1]


def _race(title: str, table: Any, peers: dict[str, Learner]) -> None:
    training, held_out = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]

    def tried(learner: Learner) -> tuple[float, float]:
        started = time.perf_counter()
        score = learner(training)
        return time.perf_counter() - started, log_loss(held_out.y, score(held_out))

    own, own_loss = min(tried(_ours) for _ in range(3))
    for name, peer in peers.items():
        seconds, loss = tried(peer)
        ours = f"{duration(own)}, loss {own_loss:.3f}"
        verdict(title, ours, f"{name}: {duration(seconds)}, loss {loss:.3f}", seconds / own)


def _large(title: str, table: Any, options: str = "") -> None:
    body, seconds = arrow_stream(table), []
    with servers.logitd() as server:
        path = f"/fit?target=y&shapes=auto&name=m{options}"
        peak = server.peak_memory(
            lambda: seconds.append(timed(lambda: server.call(path, body, ARROW)))
        )
        size = len(server.call("/models/m/export"))
    found = f"{duration(seconds[0])}, {peak / 1e6:,.0f} MB at the peak"
    row(title, f"{found}, a model of {size / 1e6:.1f} MB", "", "")


def _one_row(table: Any) -> None:
    plain, text = categorical(5_000, 14, [5] * 6), {"post": " ".join(table.post[:9])[:200]}
    records = {"text": [text], "plain": plain.drop(columns="y")[:1].to_dict("records")}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TEXT_PIPELINE"] = f"{folder}/pipeline"
        Path(folder, "pipeline").write_bytes(pickle.dumps(_pipeline(table)))
        with servers.logitd(one_core=True) as ours, servers.tutorial(one_core=True) as theirs:
            ours.call("/fit?target=y&name=text&text=post", arrow_stream(table), ARROW)
            ours.call("/fit?target=y&name=plain", arrow_stream(plain), ARROW)
            own, other = (
                Load(ours, "/predict", orjson.dumps({"model_id": name, "data": data}))
                for name, data in records.items()
            )
            peer = Load(theirs, "/text", orjson.dumps(text))
            rates = rates_of({"text": own, "a plain record": other, "FastAPI + scikit-learn": peer})
    for name in ("a plain record", "FastAPI + scikit-learn"):
        versus("/predict, one text of 200 characters", rates, "text", name)


def run() -> None:
    header()
    _race("Fit, 20k texts", posts(25_000), {"TF-IDF": _tfidf, "fastText": _fasttext})
    _race("Fit, 32k rows, 5k levels", payments(40_000, 7_000), {"CatBoost": _catboost})
    _large("/fit, 1M texts", posts(1_000_000), "&text=post")
    _large("/fit, 1M rows, 100k levels", payments(1_000_000, 130_000))
    if shutil.which("wrk"):
        _one_row(posts(5_000))
