"""IG against the time since an event: the start of a clip, or a cut."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from salzoo.analysis.estimates import Curve, Sums, usual_length
from salzoo.analysis.findings import Response
from salzoo.data.gaze import Floats
from salzoo.data.probe import VideoInfo
from salzoo.evaluation.joined import ScoredVideo
from salzoo.evaluation.result import Result
from salzoo.scoring.intervals import jackknife

EARLY_SECONDS = 0.5
_ONSET_SECONDS, _CUT_SECONDS, _BIN_SECONDS = 4.0, 2.0, 0.1
SLACK = 1e-9
"""Seconds by which rounding may move a frame's time."""

Span = tuple[float, float]
"""The seconds at which a clip or a shot begins and ends."""


def onset(result: Result, column: str = "ll") -> Response | None:
    """The response to the start of a clip, of the model or of `gold`."""
    clips = {name: [(0.0, float(video.entry.info.edges()[-1]))] for name, video in result.videos.items()}
    return _response(result, column, clips, _ONSET_SECONDS)


def after_cut(result: Result, cuts: Mapping[str, Sequence[int]], column: str = "ll") -> Response | None:
    """The response to a cut, of the model or of `gold`. None without cuts."""
    spans = {name: shots(result.videos[name].entry.info, frames) for name, frames in cuts.items() if frames}
    return _response(result, column, spans, _CUT_SECONDS) if spans else None


def shots(info: VideoInfo, cuts: Sequence[int]) -> list[Span]:
    """Those that begin with a cut."""
    return list(pairwise(info.edges()[[*cuts, info.n_frames]].tolist()))


def curve_length(lengths: Sequence[float], most: float) -> float:
    """How far a curve follows clips or shots of those lengths. The briefest have no say."""
    return min(most, usual_length([length for length in lengths if length > EARLY_SECONDS] or lengths))


def _response(result: Result, column: str, spans: Mapping[str, Sequence[Span]], most: float) -> Response | None:
    """Every bin holds the same events, and a frame of each, so that a curve does not bend as short ones end."""
    frame_seconds = max(1 / result.videos[name].entry.info.fps for name in spans)
    width = max(_BIN_SECONDS, result.manifest.dataset.every * frame_seconds)
    reach = curve_length([end - start for own in spans.values() for start, end in own], most)
    n_bins = max(math.floor(reach / width + SLACK), 1)
    curves, contrasts = [], []
    for name, own in spans.items():
        events = [(*_since(result.videos[name], column, span), span[1] - span[0]) for span in own]
        whole = [_binned(since / width, gain, n_bins) for since, gain, length in events if length + SLACK >= reach]
        curves.append(sum(whole, np.zeros((2, n_bins))))
        contrasts.append(np.sum([_contrast(since, gain) for since, gain, _ in events], axis=0))
    curve = Curve.pooled((np.arange(n_bins) + 0.5) * width, curves)
    return None if np.isnan(curve.value).all() else Response(curve, jackknife(*np.transpose(contrasts)))


def _since(video: ScoredVideo, column: str, span: Span) -> tuple[Floats, Floats]:
    """For the points within a span, the seconds since it began and the gain."""
    times = video.entry.info.edges()[video.points["frame"]]
    inside = slice(*np.searchsorted(times, span))
    gain = video.points[column].astype(np.float64) - video.points.get("centerbias", 0)
    return times[inside] - span[0] + SLACK, gain[inside]


def _binned(position: Floats, gain: Floats, n_bins: int) -> Sums:
    """With one weight in all bins, or videos would take turns to dominate as a bin holds two frames or three."""
    bins = position.astype(np.int64)
    sums, counts = (np.bincount(bins, weights, n_bins)[:n_bins] for weights in (gain, None))
    weights = (counts > 0) * counts.mean()
    return np.stack([sums / counts.clip(min=1) * weights, weights])


def _contrast(since: Floats, gain: Floats) -> tuple[float, int]:
    early = since < EARLY_SECONDS
    if early.all() or not early.any():
        return 0.0, 0
    return float((gain[early] - gain[~early].mean()).sum()), int(early.sum())
