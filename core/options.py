"""The options of fitting, predicting and revising, declared once: schema and input alike."""

from collections import Counter
from itertools import chain, combinations
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    StrictStr,
    Tag,
    model_validator,
)

from logitd.core.errors import listed, quoted
from logitd.core.option_types import (
    Count,
    Names,
    OpenShare,
    Positive,
    Seed,
    Share,
    choice,
    name_or_object,
)
from logitd.core.schema import Scalar, Strict
from logitd.core.shape_options import MOST_BINS, Shapes
from logitd.core.solver_options import Auto, GradientDescent, Newton, Sgd, Solver
from logitd.core.threshold_options import Band, ByError, Thresholds

WeightKind = Literal["frequency", "sampling"]
Outside = Literal["withhold", "decide"]
MOST_LABELS = 100
Labels = Scalar | Annotated[list[Scalar], Field(min_length=1, max_length=MOST_LABELS)]


def _check_share(share: float | None, thresholds: Thresholds | None) -> None:
    if share is None:
        return
    if not isinstance(thresholds, ByError):
        raise ValueError("`calibration_share` needs thresholds with `max_error`")
    if thresholds.calibration_share is not None:
        raise ValueError("give `calibration_share` once: in `thresholds` or beside it")


class ElasticNet(Strict):
    """Ridge at l1_ratio 0 and lasso at 1, as R's glmnet defines them."""

    strength: Annotated[
        Annotated[Positive, Field(le=1e100), Tag("<number>")]
        | Annotated[Literal["cv"], Tag("<cv>")],
        choice(
            lambda value: value if isinstance(value, str) else "number", 'give a number or "cv"'
        ),
    ]
    l1_ratio: Share = 0
    standardize: StrictBool = True


class Clustered(Strict):
    cluster: StrictStr | Annotated[list[Scalar], Field(fail_fast=True)] = Field(
        description="Each row's cluster: a list, or a column's name"
    )


Penalty = Annotated[
    Annotated[Literal["auto", "none", "firth"], Tag("<name>")]
    | Annotated[ElasticNet, Tag("<object>")],
    choice(name_or_object, "give a name or an object"),
]
Covariance = Annotated[
    Annotated[Literal["model", "robust"], Tag("<name>")] | Annotated[Clustered, Tag("<object>")],
    choice(name_or_object, "give a name or an object"),
]
_SolverName = Literal["auto", "newton", "gradient_descent", "sgd"]

# What each penalty goes with. Beyond this, profile intervals need the model's own covariance.
PAIRINGS = {
    #               named solvers, robust or clustered errors, profile intervals
    "auto": (True, True, True),
    "none": (True, True, True),
    "firth": (False, False, True),
    "elastic net": (False, False, False),
}


NOT_WITH_SHAPES = {
    "penalty": "shapes learn their own penalty, so leave it out",
    "solver": 'use solver "auto"',
    "splines": "shapes learn each curve, so leave it out",
    "interactions": "use `pairs` in `shapes`",
    "reference": "effects are measured from the average, so leave it out",
    "intercept": "shapes need their baseline, so leave it out",
    "covariance": "use the linear model for robust or clustered errors",
    "ci": "use the linear model for profile intervals",
}


class FitOptions(Strict):
    positive: Labels | None = Field(None, description="The label that is the event, or several")
    negative: Labels | None = Field(None, description="With `positive`: leave other classes out")
    thresholds: Thresholds = Band(up=0.9, down=0.1)
    calibration_share: OpenShare | None = Field(
        None, description="The share of rows set aside to certify `max_error`"
    )
    shapes: (
        Annotated[
            Annotated[Literal["auto"], Tag("<name>")] | Annotated[Shapes, Tag("<object>")],
            choice(name_or_object, 'give "auto" or an object'),
        ]
        | None
    ) = Field(None, description="Learn a curve for each column, and the pairs that matter")
    intercept: StrictBool = True
    solver: Annotated[
        Solver,
        BeforeValidator(
            lambda value: {"name": value} if isinstance(value, str) else value,
            json_schema_input_type=_SolverName | Auto | Newton | GradientDescent | Sgd,
        ),
    ] = Auto()
    penalty: Penalty = "auto"
    covariance: Covariance = "model"
    ci: Literal["wald", "profile"] = "wald"
    seed: Seed = Field(0, description="Decides every random split of the rows")
    categorical: Names = Field([], description="Columns to treat as categories, as typed")
    text: Names = Field([], description="Columns of free text")
    dates: Annotated[Names, Field(max_length=10)] = Field(
        [], description="Columns of dates or times"
    )
    vectors: Names = Field(
        [], description="Columns of lists of numbers, lists of strings, or objects of numbers"
    )
    order: dict[str, Annotated[list[Scalar], Field(min_length=2, max_length=MOST_BINS)]] = Field(
        {}, description="A category's levels in their order, by column"
    )
    reference: dict[str, Scalar] = Field({}, description="The reference level, by column")
    interactions: list[Annotated[Names, Field(min_length=2, max_length=4)]] = Field(
        [], max_length=5_000
    )
    splines: dict[str, Annotated[Count, Field(ge=1, le=50)]] = Field(
        {}, description="Degrees of freedom of a natural cubic spline, by column"
    )
    missing: Literal["drop", "impute", "error"] = "drop"
    weight_kind: WeightKind | None = Field(
        None, description="Needed for whole weights above 1. Others are by default sampling"
    )
    outside: Outside = Field(
        "withhold", description="What becomes of a row that training says nothing about"
    )

    @model_validator(mode="after")
    def _paired(self) -> Self:
        penalty = self.penalty if isinstance(self.penalty, str) else "elastic net"
        named, sandwich, profile = PAIRINGS[penalty]
        if self.solver.name != "auto" and not named:
            raise ValueError(
                f'solver {self.solver.name} has no {penalty} penalty: use solver "auto"'
            )
        if self.covariance != "model" and not sandwich:
            raise ValueError(
                f"robust and clustered covariance don't hold under the {penalty} penalty: "
                'leave `covariance` out, or use penalty "none"'
            )
        if self.ci == "profile" and not profile:
            raise ValueError(
                f'the {penalty} penalty has no intervals: leave `ci` out, or use "firth"'
            )
        if self.ci == "profile" and self.covariance != "model":
            raise ValueError(
                'profile intervals ignore a robust `covariance`: use ci "wald" with it'
            )
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.negative is not None and self.positive is None:
            raise ValueError("`negative` needs `positive` as well")
        kinds = Counter(chain(*map(set, (self.categorical, self.text, self.dates, self.vectors))))
        for name in (name for name, count in kinds.items() if count > 1):
            message = "is in more than one of `categorical`, `text`, `dates` and `vectors`"
            raise ValueError(f"{quoted(name)} {message}")
        crossed = {tuple(sorted(names)) for names in self.interactions}
        # Without them the fit would depend on the reference levels, and would not be R's.
        for names in (each for each in crossed if len(each) > 2):
            if absent := set(combinations(names, len(names) - 1)) - crossed:
                raise ValueError(
                    f"the interaction of {listed(names)} also needs that of {listed(min(absent))}"
                )
        _check_share(self.calibration_share, self.thresholds)
        return self

    @model_validator(mode="after")
    def _goes_with_shapes(self) -> Self:
        for name, advice in NOT_WITH_SHAPES.items() if self.shapes else ():
            if getattr(self, name) != FitOptions.model_fields[name].default:
                raise ValueError(f"`{name}` does not go with `shapes`: {advice}")
        return self

    @property
    def shape_options(self) -> Shapes | None:
        return Shapes() if self.shapes == "auto" else self.shapes

    @property
    def errors_follow_subjects(self) -> bool:
        """Rows of one subject are a cluster, unless the request asks for what excludes that."""
        if "covariance" in self.model_fields_set:
            return isinstance(self.covariance, Clustered)
        return self.penalty in ("auto", "none") and self.ci == "wald"

    @property
    def gap_rule(self) -> Literal["drop", "impute", "error", "bin"]:
        return "bin" if self.shapes and self.missing != "error" else self.missing

    def paired_columns(self) -> list[str]:
        listed_pairs = self.shapes.listed_pairs if isinstance(self.shapes, Shapes) else []
        return [name for names in self.interactions + listed_pairs for name in names]

    def named_columns(self) -> list[str]:
        """The features that an option speaks of."""
        named = [*self.categorical, *self.text, *self.dates, *self.vectors, *self.order]
        named += [*self.reference, *self.splines, *self.paired_columns()]
        if isinstance(self.shapes, Shapes):
            named += [*self.shapes.directions, *self.shapes.numeric_columns()]
        return named


class CvOptions(FitOptions):
    folds: Annotated[Count, Field(ge=2)] = 5
    stratify: StrictBool = Field(True, description="Give each fold the same mix of classes")
    repeats: Annotated[Count, Field(ge=1)] = Field(1, description="How many shuffles to run")
    predictions: StrictBool = Field(False, description="Return each row's held-out result")


class Explain(Strict):
    top: Annotated[Count, Field(ge=1)] = Field(4, description="The most reasons for a row")
    toward: Literal["positive", "negative"] | None = Field(
        None, description="List only what pushed the row toward this label"
    )


class LabellingOptions(Strict):
    thresholds: Band | None = Field(None, description="Instead of the model's own")
    outside: Outside | None = Field(None, description="Instead of the model's own")
    weight_kind: WeightKind | None = Field(None, description="As in /fit")


class PredictOptions(LabellingOptions):
    interval: OpenShare | None = Field(None, description="The confidence of each row's interval")
    explain: (
        Annotated[
            Annotated[Count, Field(ge=1), Tag("<name>")] | Annotated[Explain, Tag("<object>")],
            choice(name_or_object, "give a number or an object"),
        ]
        | None
    ) = Field(None, description="Reasons for each row: how many, or an object")


class ReviseOptions(Strict):
    thresholds: Thresholds | None = Field(
        None, description="`max_error` needs fresh labelled rows, and `max_undecided` rows"
    )
    recalibrate: Literal["intercept", "slope"] | None = Field(
        None, description="Refit the intercept, or that and one slope for the whole logit"
    )
    calibration_share: OpenShare | None = Field(
        None, description="The share of the rows that certifies `max_error`; 0.7 if left out"
    )
    weight_kind: WeightKind | None = Field(None, description="As in /fit")
    seed: Seed = Field(0, description="Decides the split of the rows")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_share(self.calibration_share, self.thresholds)
        return self
