"""Which column of a Frame is what."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from logitd.core.data.roles import ROLES
from logitd.core.errors import InputError, quoted
from logitd.core.features.inputs import CellKind
from logitd.core.limits import Limits
from logitd.core.model.scorer import Scorer
from logitd.core.threshold_options import Band
from logitd.readers.frame import Frame
from logitd.readers.not_features import FEW_CODES
from logitd.readers.options import GivenRoles, TableOptions, TrainingOptions
from logitd.readers.subjects import FoundSubjects, find_subjects

_KINDS: dict[str, CellKind] = {
    "order": "levels",
    "categorical": "levels",
    "text": "text",
    "dates": "dates",
    "vectors": "vectors",
}


@dataclass(slots=True)
class Plan:
    #: The features, as the model calls them, and their positions in the Frame.
    names: list[str]
    positions: Sequence[int]
    #: How to read some of them, whatever they hold.
    kinds: Mapping[str, CellKind]
    #: By role: a position, or the values themselves.
    roles: dict[str, int | list[Any]]
    #: The model to score with. Other features are then numbers, and a bad cell costs only its row.
    model: Scorer | None = None
    #: The features that nobody asked for by name, and that are left out if they are none.
    optional: Collection[str] = ()
    #: Up to so many values, a code that repeats is a category.
    most_codes: int = FEW_CODES
    #: In training: the subjects' column, where the request named none.
    subjects: FoundSubjects | None = None
    #: The position of each column that holds a cost, by the name that the costs give it.
    costs: Mapping[str, int] = field(default_factory=dict)


def _locate(frame: Frame, roles: GivenRoles) -> dict[str, int | list[Any]]:
    return {
        role: frame.find(given, ROLES[role].option) if isinstance(given, str) else given
        for role, given in roles.items()
    }


def training_plan(frame: Frame, options: TrainingOptions, limits: Limits) -> Plan:
    roles, subjects = _locate(frame, options.roles()), None
    taken = {given for given in roles.values() if isinstance(given, int)}
    if options.groups is None and "cluster" not in roles:
        named = [*(options.features or ()), *options.named_columns()]
        features = {frame.find(name) for name in named if frame.has(name)}
        if subjects := find_subjects(frame, taken | features, are_counted=options.counts_rows()):
            taken.add(subjects.position)
    if options.features is None:
        if roles.get("time") in {frame.find(name, "dates") for name in options.dates}:
            taken.discard(frame.find(str(options.time)))  # One column may well serve as both.
        excluded = taken.union(*(frame.find_each(name, "exclude") for name in options.exclude))
        others = [name for i, name in enumerate(frame.names) if i not in excluded]
        chosen = [frame.find(name) for name in others]
    else:
        chosen = [frame.find(name, "features") for name in options.features]
    outcome = roles["y"]
    costs = {name: frame.find(name, "thresholds") for name in options.cost_columns()}
    if isinstance(outcome, int) and [*chosen, *roles.values(), *costs.values()].count(outcome) > 1:
        raise InputError(f"the target {quoted(options.target)} can have no other role", "target")
    if len(set(chosen)) < len(chosen):
        raise InputError("a column is listed twice", "features")
    # A column takes the spelling that the options use for it, so that they find it.
    spelling = {frame.find(name): name for name in options.named_columns() if frame.has(name)}
    kinds: dict[str, CellKind] = {}
    for option, kind in _KINDS.items():
        for name in getattr(options, option):
            if frame.find(name, option) not in chosen:
                raise InputError(f"{option} names {quoted(name)}, which is no feature", option)
            kinds[spelling[frame.find(name)]] = kind
    return Plan(
        [spelling.get(i, frame.names[i]) for i in chosen],
        chosen,
        kinds,
        roles,
        optional=()
        if options.features or frame.is_matrix
        else {frame.names[i] for i in chosen if i not in spelling},
        most_codes=limits.max_scored_levels if options.shapes else FEW_CODES,
        subjects=subjects,
        costs=costs,
    )


def scoring_plan(frame: Frame, model: Scorer, roles: GivenRoles, options: TableOptions) -> Plan:
    inputs, offset = model.layout.inputs, model.reading.offset
    positions = frame.find_all(inputs.columns)
    if offset and offset.column is not None and frame.has(offset.column):
        roles = {"offset": offset.column, **roles}
    plan = Plan(inputs.columns, positions, inputs.kinds, _locate(frame, roles), model)
    if names := [*model.rule.columns, *options.cost_columns()]:
        if isinstance(getattr(options, "thresholds", None), Band):
            names = list(filter(frame.has, names))  # They would only price the labels.
        plan.costs = dict(zip(names, frame.find_all(names), strict=True))
    return plan
