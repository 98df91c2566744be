"""Requests for /docs. They run as they stand, in order: the fits make the models that are asked."""

import json
from importlib.resources import files
from typing import Any

_HOURS = [0.5, 1, 1.5, 1.75, 2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 4, 4.25, 4.5, 5, 5.5]
_PASSED = [0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1, 1]
_MATRIX = {"X": [[hours] for hours in _HOURS], "y": _PASSED}
_COLUMNS = {"hours": _HOURS, "course": ["day", "evening"] * 8, "passed": _PASSED}
_TABLE = {"data": _COLUMNS, "target": "passed"}

CARD, WITH_LEDGER = "example-card", "example-ledger"

FIT: dict[str, Any] = {
    "matrix": _MATRIX | {"feature_names": ["hours"], "name": "example"},
    "table": _TABLE | {"thresholds": {"up": 0.8, "down": 0.2}, "name": "example-table"},
    "scorecard": _TABLE | {"shapes": {"bins": {"hours": [2.5, 4]}, "pairs": 0}, "name": CARD},
    "for a ledger": _TABLE | {"name": WITH_LEDGER},
    "textbook solver": _MATRIX | {"solver": {"name": "newton", "damping": 0.5}, "save": False},
}
CV: dict[str, Any] = {
    "matrix": _MATRIX | {"folds": 4, "thresholds": {"up": 0.5, "down": 0.5}},
    "table": _TABLE | {"folds": 4, "penalty": {"strength": 0.05}, "predictions": True},
}
PREDICT: dict[str, Any] = {
    "matrix, after /fit's example": {"model_id": "example", "X": [[0.5], [3], [5.5]]},
    "records, after /fit's table example": {
        "model_id": "example-table",
        "data": [{"hours": 5, "course": "day"}],
        "interval": 0.95,
        "explain": 2,
    },
}
_NEW = {"X": [[1], [2], [2.5], [3], [4], [5]], "y": [0, 1, 0, 1, 0, 1]}
EVALUATE: dict[str, Any] = {"matrix, for the model `example`": _NEW}
REVISE: dict[str, Any] = {
    "other thresholds": {"thresholds": {"up": 0.8, "down": 0.2}},
    "recalibration, for the model `example`": _NEW | {"recalibrate": "intercept"},
}
LEDGER: dict[str, Any] = {
    "audits": {"id": "case", "negative": {"audit": 0.05}},
    "outcomes that arrive": {"id": "case", "negative": {"after_days": 60, "no_news": "right"}},
}
OUTCOMES: dict[str, Any] = {"table": {"data": [{"case": "a-1", "passed": 1}], "target": "passed"}}
IMPORT: dict[str, Any] = {
    "the export of /fit's matrix example": json.loads(
        files(__package__).joinpath("example_export.json").read_bytes()
    )
}
COLUMNS: dict[str, Any] = {"table": {"data": _COLUMNS}}
INFER: dict[str, Any] = {
    "matrix": {"inputs": [{"name": "X", "datatype": "FP64", "shape": [2, 1], "data": [0.5, 5.5]}]}
}
