"""Simulated cases, and a name that keeps a ledger of them."""

import uuid

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.service.lifecycle.loans import csv

WISH = {"max_error": {"among_negative": 0.1}, "down": 0.15}


def cases(rows, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows).round(4)
    bad = np.where(random.random(rows) < expit(3 * x + shift), "yes", "no")
    return pd.DataFrame({"case": [f"{seed}-{row}" for row in range(rows)], "x": x, "bad": bad})


class Named:
    def __init__(self, server, table=None, fit=(), **settings):
        self.server, self.name = server, "n" + uuid.uuid4().hex[:8]
        self.path = f"/names/{self.name}"
        table = cases(4_000, 99).drop(columns="case") if table is None else table
        self.model = server.ok(
            "/fit", csv(table), target="bad", name=self.name, **{"thresholds": WISH} | dict(fit)
        )
        self.put(id="case", **settings)

    def put(self, **settings):
        response = self.server.put(f"{self.path}/ledger", json=settings)
        assert response.status_code == 200, response.text
        return response.json()

    def predict(self, rows, **fields):
        fields = {"model_id": self.name} | fields
        if isinstance(rows, pd.DataFrame):
            return self.server.ok("/predict", csv(rows), **fields)
        return self.server.ok("/predict", data=rows, **fields)

    def tell(self, rows, **fields):
        if isinstance(rows, pd.DataFrame):
            return self.server.ok(f"{self.path}/outcomes", csv(rows), **fields)
        return self.server.ok(f"{self.path}/outcomes", data=rows, **fields)

    def serve(self, rows):
        """People give the outcomes of the rows that they are sent."""
        found = self.predict(rows)
        is_sent = np.array(found["labels"]) == "undecided"
        is_sent[found["audited"]] = True
        self.tell(rows[is_sent])
        return found

    def get(self, action, **query):
        response = self.server.get(f"{self.path}/{action}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def totals(self):
        status = self.get("ledger")
        return status["decisions"], status["outcomes"], status["waiting"]

    def side(self, rate="negative"):
        return self.get("ledger")["certificate_check"][rate]

    def lend(self, limit=10):
        return [each["id"] for each in self.server.ok(f"{self.path}/reviews", limit=limit)["cases"]]
