"""Where the service asks its caller or lists rows, the classifier assumes or warns."""

from collections.abc import Iterator

from logitd.core.data.outcome import ClassCountError
from logitd.core.data.reading import TrainingData
from logitd.core.errors import InputError, quoted
from logitd.core.limits import Limits
from logitd.core.model.document import Model as Document
from logitd.core.model.predict import Prediction
from logitd.core.model.train import train
from logitd.core.options import ElasticNet
from logitd.core.schema import Notice
from logitd.core.threshold_options import ByError, capacity_in
from logitd.readers.options import TrainingOptions

# Nobody shares this process, so only the limits on a model's width stay.
LIMITS = Limits(max_cells=2**62)
_ONLY_BINARY = "Only binary classification is supported: not one class, more, or continuous values"


def trained(data: TrainingData, options: TrainingOptions) -> tuple[Document, list[Notice]]:
    """Where the service would ask and scikit-learn has a convention, that is the answer."""
    notices, answer = [], {}
    try:
        return train(data, options, LIMITS), []
    except ClassCountError as error:
        raise InputError(f"{error.message} {_ONLY_BINARY}") from None
    except InputError as error:
        if error.choices and error.loc == ("positive",):
            answer["positive"] = event = max(error.choices)
            message = f"{quoted(event)} is taken for the event: set `positive`"
            notices.append(Notice(code="event_assumed", message=message))
        elif error.choices and error.loc == ("weight_kind",) and _is_plain(options):
            answer["weight_kind"] = "frequency"
        else:
            raise
    document, later = trained(data, options.updated(**answer))
    return document, notices + later


def _is_plain(options: TrainingOptions) -> bool:
    """Whether the model comes out the same for either kind of weights."""
    is_tuned = isinstance(options.penalty, ElasticNet) and options.penalty.strength == "cv"
    splits = isinstance(options.thresholds, ByError) or capacity_in(options.thresholds) is not None
    return not (options.shapes or is_tuned or splits)


def doubts_of(prediction: Prediction) -> Iterator[dict[str, str]]:
    for code, rows, what in (
        ("unscored", prediction.unscored, "can't be scored"),
        (
            "withheld",
            prediction.withheld,
            "are unlike any in training, and decide() leaves them undecided",
        ),
    ):
        for first in rows[:1]:
            yield {
                "code": code,
                "message": f"{len(rows):,} rows {what}, such as row {first.row} ({first.text()})",
            }
