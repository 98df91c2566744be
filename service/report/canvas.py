"""Matplotlib, set up so that a plot is small SVG in which callers' text stays text."""

import io
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from logitd.core.solvers.likelihood import log_odds, probability

POSITIVE, NEGATIVE, UNDECIDED, INK = "#d55e00", "#0072b2", "#8a8f98", "#1d2430"
_LONGEST_LABEL = 30

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A column may be called $x$.
        "svg.fonttype": "none",  # The browser has fonts for every script.
        "svg.hashsalt": "logitd",
        "font.size": 9.5,
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
)


@dataclass(frozen=True)
class Plot:
    title: str
    #: How to read it.
    caption: str
    draw: Callable[[Axes], None]

    def svg(self) -> str:
        figure = Figure(figsize=(4.6, 3.5))  # Small, so that its text prints at nearly 7 pt.
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.76))
        text = io.StringIO()
        with warnings.catch_warnings():  # A worker runs one task at a time.
            warnings.simplefilter("ignore")  # Of glyphs that only the browser needs.
            self.draw(axes)
            # Wide tick labels push an axis's own label out, and the picture then grows to hold it.
            outline = Bbox.union([figure.bbox_inches, figure.get_tightbbox().padded(0.03)])
            figure.savefig(
                text,
                format="svg",
                bbox_inches=outline,
                metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
            )
        return "<svg" + text.getvalue().partition("<svg")[2]


def shown(value: object, longest: int = _LONGEST_LABEL) -> str:
    """Text that XML can hold and a plot has room for. Names differ most at their ends."""
    text = "".join(each if each.isprintable() else " " for each in str(value))
    head = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


def told_apart(names: Sequence[object], longest: int = _LONGEST_LABEL) -> list[str]:
    """Short names, of which no two are the same. Those that would be show where they differ."""
    texts, alike = [shown(name, longest) for name in names], defaultdict(list)
    for at, text in enumerate(texts):
        alike[text].append(at)
    for places in (each for each in alike.values() if len(each) > 1):
        full = [str(names[at]) for at in places]
        start = max(_shared_letters(full) - 6, 0)
        for at, text in zip(places, full, strict=True):
            texts[at] = shown(
                "…" * bool(start)
                + text[start : start + longest - 2]
                + "…" * (len(text) > start + longest - 2),
                longest,
            )
    repeats = Counter(texts)
    return [
        text if repeats[text] == 1 else f"{text[: longest - 5]} ({at + 1})"
        for at, text in enumerate(texts)
    ]


def _shared_letters(texts: list[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def name_rows(
    axes: Axes,
    names: Sequence[object],
    top: float = 0.97,
    right: float = 0.96,
    notes: Sequence[str] = (),
) -> None:
    """Label the rows from the bottom up, and make room for the labels."""
    if figure := axes.get_figure(root=True):
        figure.set_figheight(max(figure.get_figheight(), 0.17 * len(names)))
    labels = told_apart(names, _LONGEST_LABEL - max(map(len, notes), default=0) // 2)
    labels = [label + note for label, note in zip_longest(labels, notes, fillvalue="")]
    axes.set_yticks(range(len(names)), labels, fontsize=9)
    axes.set_ylim(-0.7, max(len(names), 1) - 0.3)
    margin = label_margin(axes)
    axes.set_position((margin, 0.14, right - margin, top - 0.14))


def legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.02, 0.99), ncols=4, columnspacing=1.2, handlelength=1.3
    )


def label_margin(axes: Axes) -> float:
    """The share of the figure's width that the labels on the y axis need."""
    widest = max((each.get_window_extent().width for each in axes.get_yticklabels()), default=0)
    return float(min(0.6, 0.04 + 1.1 * widest / axes.figure.bbox.width))


def log_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round numbers for a logarithmic axis: at least two, however short it is."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for stride, digits in ((1, (1, 2, 5)), (1, (1, 3)), *((each, (1,)) for each in range(1, 200))):
        ticks = [digit * 10.0**power for power in powers if power % stride == 0 for digit in digits]
        if len(inside := [each for each in ticks if low <= each <= high]) <= most:
            break
    if len(inside) >= 3 or (len(inside) == 2 and high / low > 10):
        return inside
    return [
        each for each in MaxNLocator(4, min_n_ticks=3).tick_values(low, high) if low <= each <= high
    ]


def label_probabilities(axes: Axes, low: float, high: float) -> None:
    """Makes the x axis one of logits from `low` to `high`, labelled with their probabilities."""
    small = [0.3, 0.2, 0.1, *(digit * 10.0**-power for power in range(2, 9) for digit in (5, 2, 1))]
    chances = [
        0.5,
        *(
            each
            for chance in sorted(small, key=lambda each: f"{each:e}"[0] != "1")
            for each in (chance, 1 - chance)
        ),
    ]
    chances += list(MaxNLocator(4, min_n_ticks=3).tick_values(*probability(np.array([low, high]))))
    ticks: dict[float, str] = {}
    for chance in chances:
        place = log_odds(chance) if 0 < chance < 1 else math.inf
        if low <= place <= high and all(abs(place - other) > (high - low) / 7 for other in ticks):
            ticks[place] = f"{chance:.10g}"
    axes.set_xticks(list(ticks), list(ticks.values()), fontsize=9)
    axes.set(xlim=(low, high), xlabel="probability, on the logit scale")
