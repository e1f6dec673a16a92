"""How figures look, and how they are saved for the page and for a paper."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from salzoo.core.table import printable

COLUMN = 3.4
"""The width, in inches, of a column in a two-column paper."""
INK, GREY, PALE = "#1a1a1a", "#6b6b6b", "#e3e3e3"
GOLD = "gold standard"

_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"  # Okabe and Ito's
_DASHES = (), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.2, 2.2)
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.xmargin": 0,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "salzoo",
}


@dataclass(frozen=True)
class Pen:
    """One model's look in every figure. Dashes tell lines apart where colour cannot."""

    name: str
    colour: str
    dashes: tuple[float, ...] = ()

    @classmethod
    def nth(cls, index: int, name: str) -> "Pen":
        """For a place on the leaderboard, counted from 0."""
        return cls(name, _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)])


GOLD_PEN = Pen(GOLD, INK)


@contextmanager
def styled() -> Iterator[None]:
    """Figures are made and saved within this, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_axes(title: str, height: float = 2.3, width: float = COLUMN) -> Axes:
    """The one plot of a new figure."""
    axes = Figure((width, height), layout="constrained").subplots()
    axes.set_title(shortened(title, 44), color=GREY)
    return axes


def shortened(name: str, most: int = 36) -> str:
    """Without its middle, since names that are alike tend to differ at their ends."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def add_legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Under the plot, which keeps its size."""
    figure, texts = figure_of(axes), [shortened(name, 44) for name in names]
    fitting = int(figure.get_figwidth() / (0.45 + 0.052 * max(map(len, texts))))
    rows = -(-len(texts) // max(fitting, 1))
    columns = -(-len(texts) // rows)
    # A label that starts with an underscore would be left out.
    legend = figure.legend(handles, ["-"] * len(texts), loc="outside lower center", ncols=columns, columnspacing=1.4)
    for place, text in zip(legend.get_texts(), texts, strict=True):
        place.set_text(text)
    figure.set_figheight(figure.get_figheight() + 0.15 * rows)


def figure_of(axes: Axes) -> Figure:
    """The figure that `new_axes` made."""
    assert isinstance(axes.figure, Figure)
    return axes.figure


def save(axes: Axes, stem: Path) -> None:
    """As SVG and as PDF, without dates, so that the same results give the same files."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    figure_of(axes).savefig(f"{stem}.svg", metadata={"Date": None})
    figure_of(axes).savefig(f"{stem}.pdf", metadata={"CreationDate": None})
