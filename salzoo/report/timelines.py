"""Computes each video's scores over time, as SVG paths."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from salzoo.data.gaze import Floats
from salzoo.report.plots import GOLD_PEN, Pen
from salzoo.results.board import Row
from salzoo.results.scored_video import ScoredVideo

_MOST_POINTS, _SHORTEST_SECONDS = 240, 0.1
_USUAL = 0.01, 0.99


@dataclass(frozen=True)
class Line:
    """SVG path data, and the score over the whole video."""

    path: str
    score: float


@dataclass(frozen=True)
class Timeline:
    """One video's scores over time. Coordinates are seconds across, and negated bits down."""

    video: str
    seconds: float
    lines: dict[Pen, Line]
    """Each model's line, and the gold standard's."""
    cuts: list[float]
    low: int
    high: int
    """The ends of its scale, in bits."""


def timelines(rows: Sequence[Row], pens: Sequence[Pen], cuts: Mapping[str, Sequence[int]]) -> list[Timeline]:
    """Compute each video's timeline of IG, or of LL where there is no centre bias.

    They share a scale that holds nearly all values. A video whose values leave it gets a wider one, so none is cut off.
    """
    first, binned = rows[0].result, {}
    for name, best in first.videos.items():
        info, every = best.entry.info, first.manifest.options.every
        step = max(every, math.ceil(_SHORTEST_SECONDS * info.fps), math.ceil((info.n_frames + 1) / _MOST_POINTS))
        step = -(-step // every) * every
        binned[name] = {GOLD_PEN: _binned(best, "gold", step)} if "gold" in best.points else {}
        for row, pen in reversed(list(zip(rows, pens, strict=True))):  # the best on top
            binned[name][pen] = _binned(row.result.videos[name], "ll", step)
    values = {name: np.concatenate([bits for _, bits in lines.values()]) for name, lines in binned.items()}
    usual = np.nanquantile(np.concatenate(list(values.values())), _USUAL)
    found = []
    for name, lines in binned.items():
        edges, span = first.videos[name].entry.info.edges(), np.r_[0, 1, usual, values[name]]
        scores = {pen: _mean(row.result.videos[name], "ll") for row, pen in zip(rows, pens, strict=True)}
        scores |= {GOLD_PEN: _mean(first.videos[name], "gold")} if GOLD_PEN in lines else {}
        paths = {pen: Line(_path(*line), scores[pen]) for pen, line in lines.items()}
        ends = math.floor(np.nanmin(span)), math.ceil(np.nanmax(span))
        found.append(Timeline(name, float(edges[-1]), paths, edges[list(cuts.get(name, ()))].tolist(), *ends))
    return found


def _mean(video: ScoredVideo, column: str) -> float:
    return float((video.points[column] - video.points.get("centerbias", 0)).mean(dtype=np.float64))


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
    """An SVG path, broken where there is no gaze. Each piece starts with an empty step, so that a lone value shows."""
    known = np.isfinite(bits)
    points = zip(~np.r_[False, known[:-1]][known], seconds[known], -bits[known], strict=True)
    return "".join(f"M{x:.3f} {y:.2f}h0" if starts else f"L{x:.3f} {y:.2f}" for starts, x, y in points)
