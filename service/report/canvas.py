"""Matplotlib, set up so that a plot is small SVG in which callers' text stays text."""

import io
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

POSITIVE, NEGATIVE, UNDECIDED, INK = "#d55e00", "#0072b2", "#8a8f98", "#1d2430"
_LONGEST_LABEL = 32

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
        figure = Figure(figsize=(5.2, 3.7))
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.76))
        text = io.StringIO()
        with warnings.catch_warnings():  # A worker runs one task at a time.
            warnings.simplefilter("ignore")  # Of glyphs that only the browser needs.
            self.draw(axes)
            figure.savefig(
                text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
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


def name_rows(axes: Axes, names: Sequence[object], top: float = 0.97, right: float = 0.96) -> None:
    """Label the rows from the bottom up, and make room for the labels."""
    size = 8 if len(names) <= 20 else 160 / len(names) + 1
    axes.set_yticks(range(len(names)), told_apart(names), fontsize=size)
    axes.set_ylim(-0.7, len(names) - 0.3)
    margin = label_margin(axes)
    axes.set_position((margin, 0.14, right - margin, top - 0.14))


def legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.02, 0.99), ncols=4, columnspacing=1.2, handlelength=1.3
    )


def label_margin(axes: Axes) -> float:
    """The share of the figure's width that the labels on the y axis need."""
    widest = max((each.get_window_extent().width for each in axes.get_yticklabels()), default=0)
    return float(min(0.5, 0.04 + 1.1 * widest / axes.figure.bbox.width))
