"""Simulated loans, whose bureau columns can fail."""

import numpy as np
import pandas as pd
from scipy.special import expit

WISH = {"max_error": {"among_negative": 0.1, "among_positive": 0.3}}


def loans(rows, seed=0, intercept=-1.5):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.lognormal(3.7, 0.4, rows).round(1),
            "arrears": random.poisson(0.6, rows).astype(float),
            "home": random.choice(["own", "rent", "other"], rows, p=[0.5, 0.45, 0.05]),
        }
    )
    logit = (
        intercept + 1.6 * table.arrears - 2.5 * np.log(table.income / 40) - (table.home == "own")
    )
    table["bad"] = (random.random(rows) < expit(logit)).astype(int)
    table.loc[random.random(rows) < 0.1, "arrears"] = np.nan
    return table


def csv(table):
    return table.to_csv(index=False).encode()


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


def codes(reply):
    return {each["code"] for each in reply["warnings"]}
