"""Reference values from R, on the 1996 American National Election Study as statsmodels ships it."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from statsmodels.datasets import anes96

NUMERIC = ["age", "income", "selfLR", "TVnews"]


@cache
def voters():
    table = anes96.load_pandas().data
    row = np.arange(len(table))
    return table[[*NUMERIC, "vote"]].assign(
        party=np.array(["left", "middle", "right"])[np.digitize(table.PID, [2, 5])],
        school=np.array(["basic", "college", "degree"])[np.digitize(table.educ, [4, 6])],
        # These are made up, to be weights, an offset, clusters and a separating column.
        count=1 + row % 3,
        shift=(row % 5 - 2) / 4,
        town=row % 40,
        rare=((table.vote == 1) & (row % 50 == 0)).astype(int),
    )


@cache
def r(name):
    return json.loads(Path(__file__).with_name("r.json").read_text())[name]
