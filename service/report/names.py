"""The names of the plots. They stand apart so that routes can know them without Matplotlib."""

from typing import Annotated, Literal

from pydantic import Field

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


JobPlot = Literal[
    "folds",
    "coverage",
    "scores",
    "confusion",
    "roc",
    "calibration",
    "drift",
    "gains",
    "net_benefit",
    "groups",
]


#: A model's effects are drawn as effect_1, effect_2 and so on, the most important first.
EffectPlot = Annotated[str, Field(pattern=r"^effect_[1-9][0-9]{0,2}$")]
