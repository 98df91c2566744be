"""The names of the plots. They stand apart so that routes can know them without Matplotlib."""

from typing import Literal

ModelPlot = Literal[
    "odds_ratios",
    "scores",
    "confusion",
    "roc",
    "calibration",
    "class_loss",
    "loss",
    "boundary",
    "path",
]


CvPlot = Literal["folds", "coverage", "scores", "confusion", "roc", "calibration"]
