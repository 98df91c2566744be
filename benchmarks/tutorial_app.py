"""FastAPI and scikit-learn as tutorials write them, on the solver that is fastest here."""

import os
import pickle
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

app = FastAPI()


class Rows(BaseModel):
    X: list[list[float]]
    y: list[int]


def _model() -> LogisticRegression:
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-6)


@app.post("/fit")
def fit(rows: Rows) -> list[float]:
    model = _model().fit(np.array(rows.X), np.array(rows.y))
    return [*model.intercept_, *model.coef_[0]]


@app.post("/cv")
def cv(rows: Rows) -> dict[str, float]:
    y = np.array(rows.y)
    chances = cross_val_predict(_model(), np.array(rows.X), y, method="predict_proba")[:, 1]
    return {"auc": roc_auc_score(y, chances), "log_loss": log_loss(y, chances)}


class Post(BaseModel):
    post: str


@cache
def _pipeline() -> Any:
    return pickle.loads(Path(os.environ["TEXT_PIPELINE"]).read_bytes())


@app.post("/text")
async def text(row: Post) -> float:
    return float(_pipeline().predict_proba([row.post])[0, 1])


@app.post("/empty")
async def empty(request: Request) -> Response:
    await request.body()
    return Response(b"{}", media_type="application/json")


@app.get("/health")
async def health() -> None:
    pass
