"""Each video's scores against time, as shapes for the page to draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from salzoo.analysis.leaderboard import Row
from salzoo.data.gaze import Floats
from salzoo.evaluation.joined import ScoredVideo
from salzoo.report.style import GOLD_PEN, Pen

_MOST_POINTS, _SHORTEST_SECONDS = 240, 0.1


@dataclass(frozen=True)
class Timeline:
    """Coordinates are seconds across, and negated bits down."""

    video: str
    seconds: float
    score: float
    """The best model's, over the whole video."""
    lines: dict[Pen, str]
    """SVG path data."""
    cuts: list[float]


@dataclass(frozen=True)
class Timelines:
    """All on one scale, from `low` to `high` bits, which only the rarest values leave."""

    videos: list[Timeline]
    low: int
    high: int


def timelines(rows: Sequence[Row], pens: Sequence[Pen], cuts: Mapping[str, Sequence[int]]) -> Timelines:
    """Of IG, or of LL where there is no centre bias."""
    videos, values = [], []
    for name, best in rows[0].result.videos.items():
        edges, every = best.entry.info.edges(), rows[0].result.manifest.dataset.every
        step = max(every, math.ceil(_SHORTEST_SECONDS * best.entry.info.fps), math.ceil(len(edges) / _MOST_POINTS))
        step = -(-step // every) * every
        lines = {GOLD_PEN: _binned(best, "gold", step)} if "gold" in best.points else {}
        for row, pen in reversed(list(zip(rows, pens, strict=True))):  # the best on top
            lines[pen] = _binned(row.result.videos[name], "ll", step)
        total, count = best.ratios.get("ig", best.ratios["ll"])
        values += [bits for _, bits in lines.values()]
        paths = {pen: _path(*line) for pen, line in lines.items()}
        videos.append(Timeline(name, float(edges[-1]), total / count, paths, edges[list(cuts.get(name, ()))].tolist()))
    low, high = np.nanquantile(np.concatenate(values), [0.001, 0.999])
    return Timelines(videos, min(math.floor(low), 0), max(math.ceil(high), 1))


def _binned(video: ScoredVideo, column: str, step: int) -> tuple[Floats, Floats]:
    """The mean time and value of the gaze points in each `step` frames; NaN where there are none."""
    points, edges = video.points, video.entry.info.edges()
    bins, middles = points["frame"] // step, (edges[points["frame"]] + edges[points["frame"] + 1]) / 2
    counts = np.bincount(bins)
    seconds, bits = (
        np.divide(np.bincount(bins, values), counts, out=np.full(len(counts), np.nan), where=counts > 0)
        for values in (middles, points[column] - points.get("centerbias", 0))
    )
    return seconds, bits


def _path(seconds: Floats, bits: Floats) -> str:
    """Broken where there is no gaze. Each piece starts with a step of no length, so that a lone value shows."""
    known = np.isfinite(bits)
    points = zip(~np.r_[False, known[:-1]][known], seconds[known], -bits[known], strict=True)
    return "".join(f"M{x:.3f} {y:.2f}h0" if starts else f"L{x:.3f} {y:.2f}" for starts, x, y in points)
