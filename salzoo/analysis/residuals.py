"""Residuals: how far a model stays below the gold standard, and the moments at which it is furthest below."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from salzoo.analysis.timing import EARLY_SECONDS
from salzoo.core.arguments import checked
from salzoo.core.table import Table
from salzoo.data.gaze import Floats
from salzoo.results.result import Result
from salzoo.results.scored_video import ScoredVideo
from salzoo.results.tables import number
from salzoo.scoring.statistics import Score, leave_one_out


@dataclass(frozen=True, eq=False)
class Residual:
    """The distribution over frames of the gold standard's LL minus the model's, in bits per gaze point."""

    mean: Score
    p95: Score
    skewness: Score


@dataclass(frozen=True)
class Moment:
    """A stretch of one video."""

    video: str
    frames: range
    start: float
    end: float
    """Seconds after the first frame."""
    residual: float
    """The gold standard's LL minus the model's, over the gaze points scored in it."""


def residual(result: Result) -> Residual | None:
    """Summarise a result's residuals. Returns None if it has no gold standard."""
    if not result.ratios("gold"):
        return None
    videos = [frame_residuals(video) for video in result.videos.values()]
    return Residual(*(leave_one_out(statistic, videos, result.groups) for statistic in (_mean, _p95, _skewness)))


def residual_table(residuals: Mapping[str, Residual | None]) -> Table:
    """A row for each model that has residuals."""
    rows = [
        [name, number(own.mean), number(own.p95), number(own.skewness, "z.2f")]
        for name, own in residuals.items()
        if own
    ]
    return Table("bits below the gold standard, by frame", ["", "Mean", "95th percentile", "Skewness"], rows)


def frame_residuals(video: ScoredVideo) -> Floats:
    """The gold standard's LL minus the model's, on each frame scored."""
    return video.by_frame("gold") - video.by_frame("ll")


@checked
def hardest_moments(result: Result, n: int = 6, seconds: float = 1.5) -> list[Moment]:
    """The stretches in which the model is furthest below the gold standard, worst first. None overlap.

    A clip's first half second is passed over, since gaze then owes little to what is shown. Without a
    gold standard there are none.
    """
    candidates = [m for video in result.videos.values() if "gold" in video.points for m in _stretches(video, seconds)]
    chosen: list[Moment] = []
    for moment in sorted(candidates, key=lambda moment: -moment.residual):
        if len(chosen) >= n:
            break
        if not any(moment.video == m.video and moment.start < m.end and m.start < moment.end for m in chosen):
            chosen.append(moment)
    return chosen


def _stretches(video: ScoredVideo, seconds: float) -> Iterator[Moment]:
    """A stretch around each frame scored, as far as the clip allows, unless it has unusually little gaze."""
    info, frames = video.entry.info, video.frames["frame"]
    edges, length = info.edges(), min(max(round(seconds * info.fps), 1), info.n_frames)
    latest = info.n_frames - length
    earliest = min(int(np.searchsorted(edges, EARLY_SECONDS)), latest)
    first = np.unique((frames - length // 2).clip(earliest, latest))
    bounds = np.searchsorted(video.points["frame"], [first, first + length])
    totals = np.r_[0, np.cumsum(video.points["gold"] - video.points["ll"], dtype=np.float64)][bounds]
    counts = bounds[1] - bounds[0]
    enough = counts >= max(np.median(counts) / 2, 1)
    for start, mean in zip(first[enough].tolist(), (totals[1] - totals[0])[enough] / counts[enough], strict=True):
        stop = start + length
        yield Moment(video.entry.name, range(start, stop), float(edges[start]), float(edges[stop]), float(mean))


def _mean(videos: Sequence[Floats]) -> float:
    return float(np.concatenate(videos).mean())


def _p95(videos: Sequence[Floats]) -> float:
    return float(np.quantile(np.concatenate(videos), 0.95))


def _skewness(videos: Sequence[Floats]) -> float:
    centred = np.concatenate(videos) - _mean(videos)
    squares = centred * centred
    return float((squares * centred).mean() / squares.mean() ** 1.5) if squares.any() else np.nan
