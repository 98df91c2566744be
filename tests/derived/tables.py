"""Generated posts and payments, whose true logits are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

import logitd

_RANDOM = np.random.default_rng(0)
FILLER = ["".join(_RANDOM.choice(list("bdfgklmaeiou"), 5)) for _ in range(300)]
SHOP_RISKS = _RANDOM.normal(0, 1.5, 1_500)


def posts(rows, seed=0, effect=3.0):
    random = np.random.default_rng(seed)
    kind = random.integers(-1, 2, rows)
    texts = [
        " ".join(
            [*random.choice(FILLER, random.integers(4, 12)), ["thanks", "well", "scamming"][k + 1]]
        )
        for k in kind
    ]
    table = pd.DataFrame({"post": texts, "age": random.normal(size=rows).round(2)})
    return table.assign(y=random.random(rows) < expit(effect * kind + 0.5 * table.age))


def payments(rows, seed=0, start="2023-01-02"):
    random = np.random.default_rng(seed)
    paid = pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 800 * 86_400, rows), "s")
    shop = (1_500 * random.random(rows) ** 4).astype(int)
    table = pd.DataFrame(
        {
            "shop": [f"Shop-{each}" for each in shop],
            "paid": paid,
            "card": random.choice(["visa", "amex"], rows),
            "opened": paid - pd.to_timedelta(random.integers(0, 60 * 86_400, rows), "s"),
            "device": [f"{each}" for each in random.integers(0, 120, rows)],
        }
    )
    is_new = (table.paid - table.opened).dt.days < 10
    logit = SHOP_RISKS[shop] + 1.5 * (paid.hour < 5) + (paid.day_of_week > 4) + 2 * is_new - 2
    return table.assign(y=random.random(rows) < expit(logit))


def fitted(table, **options):
    return logitd.Classifier(**options).fit(table, "y")


def chances(model, table, **fields):
    return np.asarray(model.decide(table, **fields)["probability"], float)


def entries(model):
    return {" & ".join(each["inputs"]): each for each in model.effects()["effects"]}
