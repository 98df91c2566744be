"""A model in plain text, laid out as R's `summary` of a `glm`."""

from collections import deque
from collections.abc import Iterator, Mapping
from textwrap import fill
from typing import Any

from logitd.core.data.outcome import Classes
from logitd.core.threshold_options import Band
from logitd.core.thresholds.certificate import Certificate
from logitd.core.thresholds.rates import MISSED
from logitd.core.thresholds.rule import AppliedCosts
from logitd.core.thresholds.wording import Wording, exact_percent

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_WIDTH = 88


def summary_text(model: Mapping[str, Any]) -> str:
    classes = model["classes"]
    name = f"{model['name']}@{model['version']}" if model.get("name") else model.get("model_id")
    lines = [
        f"Model{f' {name}' if name else ''}: {model['estimator']}, "
        f"for {classes['positive']!r} against {classes['negative']!r}",
        "",
        *_coefficients(model),
        "",
        *_goodness(model),
        "",
        *(fill(sentence, _WIDTH, subsequent_indent="  ") for sentence in _rules(model)),
        *(
            fill(f"Warning ({each['code']}): {each['message']}", _WIDTH, subsequent_indent="  ")
            for each in model["warnings"]
        ),
    ]
    return "\n".join(lines)


def _number(value: float | None, digits: int = 5) -> str:
    return "NA" if value is None else f"{value:.{digits}g}"


def _coefficients(model: Mapping[str, Any]) -> list[str]:
    if model["estimator"] == "additive":
        return _ranges_of_effects(model)
    inference = model["inference"]
    rows = [["", "Estimate", *(["Std. Error", "z value", "Pr(>|z|)", ""] if inference else [])]]
    for name, value in model["coefficients"].items():
        rows.append(["(Intercept)" if name == "(intercept)" else name, _number(value)])
        if inference:
            rows[-1] += _test(inference[name] or {})
    aliased = (
        f" ({len(model['aliased'])} not defined because of singularities)"
        if model["aliased"]
        else ""
    )
    legend = ["---", "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"]
    return [f"Coefficients:{aliased}", *_aligned(rows), *(legend if inference else [])]


def _test(found: Mapping[str, Any]) -> list[str]:
    z, p = found.get("z"), found.get("p_value")
    stars = next((mark for level, mark in _STARS if p is not None and p < level), "")
    shown = "< 2e-16" if p is not None and p < 2e-16 else _number(p, 3)
    return [_number(found.get("std_error")), "NA" if z is None else f"{z:.3f}", shown, f"{stars:3}"]


def _ranges_of_effects(model: Mapping[str, Any]) -> list[str]:
    """A coefficient is named by its feature, and then its bin in brackets."""
    (_, baseline), *others = model["coefficients"].items()
    rows, remaining = [["", "Bins", "Lowest", "Highest"]], deque(others)
    while remaining:
        first = remaining[0][0]
        known = (each for each in model["features"] if first.startswith(f"{each}["))
        feature = first.rpartition("[")[0] if "][" in first else max(known, key=len, default="")
        feature, own = feature or first.rpartition("[")[0], []
        while remaining and _is_bin_of(feature, remaining[0][0], first):
            own.append(remaining.popleft()[1])
        rows.append([feature, str(len(own)), f"{min(own):.3f}", f"{max(own):.3f}"])
    return [
        f"Effects of single columns on the logit, from a baseline of {baseline:.3f}:",
        *_aligned(rows),
    ]


def _is_bin_of(feature: str, name: str, first: str) -> bool:
    """`note[words][<5]` is no bin of `note`."""
    return name.startswith(f"{feature}[") and ("][" in name) == ("][" in first)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        ).rstrip()
        for row in rows
    ]


def _goodness(model: Mapping[str, Any]) -> list[str]:
    statistics, convergence = model["statistics"], model["convergence"]
    degrees = _number(statistics["df_residual"] and round(statistics["df_residual"], 1), 10)
    dropped = (
        [f"  ({statistics['rows_dropped']} observations left out)"]
        if statistics["rows_dropped"]
        else []
    )
    return [
        f"    Null deviance: {_number(statistics['null_deviance'], 6)}",
        f"Residual deviance: {_number(statistics['deviance'], 6)}  on {degrees} degrees of freedom",
        *dropped,
        f"AIC: {_number(statistics['aic'], 6)}",
        f"Number of iterations: {convergence['iterations']}"
        + " (not converged)" * (not convergence["converged"]),
    ]


def _rules(model: Mapping[str, Any]) -> Iterator[str]:
    words = Wording.of(Classes(**model["classes"]), model["options"].get("target"))
    band, costs = model["thresholds"], model["costs"]
    yield from words.rule(
        band and Band(**band), costs and AppliedCosts(**costs), model["max_undecided"]
    )
    if not model["certificate"]:
        return
    certificate = Certificate(**model["certificate"])
    confidence = exact_percent(certificate.confidence)
    for rate, target in certificate.targets.items():
        yield f"{words.claim(rate, target)}, with {confidence} confidence."
    if (missed := certificate.missed) and not missed.target and missed.error_rate is not None:
        share = words.share(MISSED, f"{100 * missed.error_rate:.3g}%")
        yield f"Among the calibration rows, {share}. That is not certified."
