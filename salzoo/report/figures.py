"""The report's figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from salzoo.analysis.estimates import Curve
from salzoo.analysis.findings import DatasetFindings
from salzoo.analysis.leaderboard import Board
from salzoo.analysis.residuals import frame_residuals
from salzoo.report import style
from salzoo.report.style import GOLD_PEN, GREY, INK, PALE, Pen
from salzoo.scoring.intervals import MIN_VIDEOS, Score

_BITS = "bits per gaze point"
_EXPLAINED, _BELOW = "#4a9fd4", "#e8985e"
_FEWEST_POINTS, _MOST_MARKERS = 3, 12


@dataclass(frozen=True)
class Plot:
    """A figure, saved as `NAME.svg` and `NAME.pdf`."""

    name: str
    heading: str
    caption: str


def write_figures(board: Board, found: DatasetFindings, pens: Sequence[Pen], title: str, folder: Path) -> list[Plot]:
    """Those for which there is something to show. Curves are of the models that have a pen."""
    plots = []
    with style.styled():
        for plot, axes in _figures(board, found, pens, title):
            style.save(axes, folder / plot.name)
            plots.append(plot)
    return plots


def _figures(board: Board, found: DatasetFindings, pens: Sequence[Pen], title: str) -> Iterator[tuple[Plot, Axes]]:
    whiskers = _intervals("Whiskers", len(board.rows[0].result.videos) >= MIN_VIDEOS)
    if board.rows[0].result.scores["ige"].value is not None:
        caption = (
            "Each bar runs from the centre bias to the gold standard, which predicts a viewer from all the others."
            f" The percentage is IGE, the share that the model explains.{whiskers}"
        )
        yield Plot("headroom", "Headroom explained and left", caption), _headroom(board, title)
    if any(model.residual for model in found.models):
        caption = (
            "How far each model is below the gold standard, frame by frame. A long tail to the right means that"
            f" a few moments cost most. Dots are means.{whiskers}"
        )
        yield Plot("residual", "Residual", caption), _residuals(board, found, pens, title)
    measure = f"{found.measure.upper()} ({_BITS})"
    for plot, curves, across, up in _curve_figures(found, pens):
        if drawn := {pen: c for pen, c in curves.items() if c and np.isfinite(c.value).sum() >= _FEWEST_POINTS}:
            bands = _intervals("Bands", any(np.isfinite(curve.low).any() for curve in drawn.values()))
            yield replace(plot, caption=plot.caption + bands), _curves(drawn, title, across, up or measure)


def _intervals(marks: str, shown: bool) -> str:
    return f" {marks} are 95% intervals over videos." if shown else " There are too few videos for intervals."


def _curve_figures(
    found: DatasetFindings, pens: Sequence[Pen]
) -> Iterator[tuple[Plot, dict[Pen, Curve | None], str, str | None]]:
    models = dict(zip(pens, found.models, strict=False))
    with_gold = models | ({GOLD_PEN: found.gold} if found.gold else {})
    counts = [len(cuts) for cuts in found.cuts.values() if cuts]
    cuts = f" Cuts found: {sum(counts)}, in {len(counts)} of the videos."
    yield (
        Plot("onset", "Onset", "Scores against the time since a clip began."),
        {pen: model.onset.curve if model.onset else None for pen, model in with_gold.items()},
        "Time since the start of the clip (s)",
        None,
    )
    yield (
        Plot("cuts", "After a cut", f"Scores against the time since the shot changed.{cuts}"),
        {pen: model.after_cut.curve if model.after_cut else None for pen, model in with_gold.items()},
        "Time since the cut (s)",
        None,
    )
    lag = "Each frame's prediction, scored on earlier and later gaze. A peak left of zero means that the model trails."
    yield (
        Plot("lag", "Lag", lag),
        {pen: model.lag.curve if model.lag else None for pen, model in models.items()},
        "Time of the gaze after the prediction (s)",
        None,
    )
    yield (
        Plot("inertia", "Inertia of gaze", f"Gaze at the end of a shot, as a prediction of later gaze.{cuts}"),
        {GOLD_PEN: found.inertia.curve if found.inertia else None},
        "Time since the cut (s)",
        f"IG ({_BITS})",
    )
    yield (
        Plot("persistence", "Persistence of gaze", "Gaze on one frame, as a prediction of later gaze."),
        {GOLD_PEN: found.dynamism.persistence if found.dynamism else None},
        "Time between the frames (s)",
        f"IG ({_BITS})",
    )


def _headroom(board: Board, title: str) -> Axes:
    ceiling, rows = board.rows[0].result.pooled("gold_ig"), range(len(board.rows))
    assert ceiling.value is not None
    names = [f"{style.shortened(row.name)} {row.marks}".rstrip() for row in board.rows]
    gains = np.array([row.result.scores["ig"].value for row in board.rows], np.float64)
    axes = style.new_axes(title, 1.15 + 0.24 * len(rows), style.COLUMN + 0.05 * max(map(len, names)))
    axes.barh(rows, ceiling.value, 0.66, color=PALE)
    axes.barh(rows, gains, 0.66, color=[_BELOW if gain < 0 else _EXPLAINED for gain in gains])
    for place, row in enumerate(board.rows):
        _whisker(axes, row.result.scores["ig"], place, INK)
    _whisker(axes, ceiling, len(rows) - 0.3, INK, "o")
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.axvline(ceiling.value, color=INK, linewidth=0.8)
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(rows), -0.6), xlabel=f"IG ({_BITS})")
    axes.use_sticky_edges = False
    axes.margins(x=0.03)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_title(axes.get_title("left"), color=GREY, pad=15)
    for x, text in ((0, "centre bias"), (ceiling.value, style.GOLD)):
        axes.annotate(text, (x, 1), (0, 3), ("data", "axes fraction"), "offset points", ha="center", size=7)
    for place, row in enumerate(board.rows):
        share = f"{row.result.scores['ige'].value:z.0%}".replace("-", "−")
        axes.annotate(share, (1, place), (30, 0), ("axes fraction", "data"), "offset points", ha="right", va="center")
    parts = {"explained": _EXPLAINED, "left": PALE} | ({"below centre bias": _BELOW} if gains.min() < -5e-4 else {})
    style.add_legend(axes, [Patch(color=colour) for colour in parts.values()], list(parts))
    return axes


def _residuals(board: Board, found: DatasetFindings, pens: Sequence[Pen], title: str) -> Axes:
    axes = style.new_axes(title)
    rows = board.rows[: len(pens)]
    values = [np.concatenate([frame_residuals(video) for video in row.result.videos.values()]) for row in rows]
    low, high = np.quantile(np.concatenate(values), [0.002, 0.998])
    n_bins = int(np.clip(np.sqrt(len(values[0])), 8, 50))
    edges = np.linspace(min(low, 0) - 0.1, max(high, 0) + 0.1, n_bins + 1)
    shares = [np.histogram(own, edges)[0] / len(own) / (edges[1] - edges[0]) for own in values]
    top = max(float(share.max()) for share in shares)
    lines = [
        _line(axes, pen, np.repeat(edges, 2), np.r_[0, np.repeat(share, 2), 0])
        for pen, share in zip(pens, shares, strict=True)
    ]
    for place, (pen, model) in enumerate(zip(pens, found.models, strict=False)):
        if model.residual:
            _whisker(axes, model.residual.mean, top * (1.02 + 0.06 * (len(pens) - place)), pen.colour, "o")
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    axes.set_ylim(bottom=0)
    axes.set(xlabel=f"Gold standard − model ({_BITS})", ylabel="Share of frames (per bit)")
    style.add_legend(axes, lines, [pen.name for pen in pens])
    return axes


def _curves(curves: Mapping[Pen, Curve], title: str, across: str, up: str) -> Axes:
    axes = style.new_axes(title)
    lines = []
    for pen, curve in curves.items():
        axes.fill_between(curve.x, curve.low, curve.high, color=pen.colour, alpha=0.13, linewidth=0)
        lines.append(_line(axes, pen, curve.x, curve.value))
    for (low, high), rule in ((axes.get_xlim(), axes.axvline), (axes.get_ylim(), axes.axhline)):
        if low < 0 < high:
            rule(0, color=GREY, linewidth=0.6, zorder=0)
    axes.set_xlim(left=min(axes.get_xlim()[0], 0))
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    axes.set(xlabel=across, ylabel=up)
    if list(curves) != [GOLD_PEN]:
        style.add_legend(axes, lines, [pen.name for pen in curves])
    return axes


def _line(axes: Axes, pen: Pen, x: np.ndarray, y: np.ndarray) -> Line2D:
    """Values get dots if they are few, or have no neighbour to draw a line to."""
    known = np.r_[False, np.isfinite(y), False]
    dotted = known[1:-1] & (~(known[:-2] | known[2:]) | (len(x) <= _MOST_MARKERS))
    axes.plot(x[dotted], y[dotted], "o", color=pen.colour, markersize=2.5, clip_on=False)
    return axes.plot(x, y, color=pen.colour, linestyle=(0, pen.dashes) if pen.dashes else "-")[0]


def _whisker(axes: Axes, score: Score, y: float, colour: str, marker: str = "") -> None:
    if score.value is not None:
        reach = score.ci and [[score.value - score.ci[0]], [score.ci[1] - score.value]]
        axes.errorbar(
            score.value,
            y,
            xerr=reach,
            color=colour,
            marker=marker,
            markersize=3,
            linewidth=0.8,
            capsize=2,
            capthick=0.8,
        )
