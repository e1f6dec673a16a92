"""IG against time: since a clip's start, since a cut, and between a prediction and the gaze."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from salzoo.core.table import Table
from salzoo.data.gaze import Floats, Ints
from salzoo.data.probe import VideoInfo
from salzoo.results.result import Result
from salzoo.results.scored_video import ScoredVideo
from salzoo.results.store import read_record, read_thumbnails
from salzoo.results.tables import number
from salzoo.scoring.protocols import METRICS
from salzoo.scoring.statistics import Curve, Score, Sums, differs, jackknife, leave_one_out, means, spread, usual_length

EARLY_SECONDS = 0.5
SLACK = 1e-9
"""Seconds by which rounding may move a frame's time."""

_ONSET_SECONDS, _CUT_SECONDS, _BIN_SECONDS = 4.0, 2.0, 0.1
_LAG_SECONDS, _STEP_SECONDS = 1.0, 0.05
_MIN_STEPS = 2
_LAG_FRAMES = 2000
"""About this many of a dataset's predictions are scored at every shift."""

Span = tuple[float, float]
"""The seconds at which a clip or a shot begins and ends."""


@dataclass(frozen=True, eq=False)
class Response:
    """IG against the time since the start of a clip, or since a cut."""

    curve: Curve
    early: Score
    """IG in the first half second, minus IG later in the same clip or shot."""


@dataclass(frozen=True, eq=False)
class Lag:
    """The IG of frame t's prediction on the gaze at t + d, against d."""

    curve: Curve
    peak: Score
    """The best d, if the curve clearly has one. Below zero, the model trails the viewers."""
    asymmetry: Score
    """Mean IG on later gaze, minus that on earlier gaze."""


def onset(result: Result, column: str = "ll") -> Response | None:
    """The response to the start of a clip. `column` is `ll` for the model, or `gold` for the gold standard."""
    clips = {name: [(0.0, float(video.entry.info.edges()[-1]))] for name, video in result.videos.items()}
    return _response(result, column, clips, _ONSET_SECONDS)


def after_cut(result: Result, cuts: Mapping[str, Sequence[int]], column: str = "ll") -> Response | None:
    """The response to a cut, or None without cuts. `column` is as for `onset`."""
    spans = {name: shots(result.videos[name].entry.info, frames) for name, frames in cuts.items() if frames}
    return _response(result, column, spans, _CUT_SECONDS) if spans else None


def lags(results: Mapping[str, Result]) -> dict[str, Lag]:
    """The lag of each of some comparable results whose thumbnails are stored. Empty if the clips are too short.

    The same predictions are scored at every shift, and never on a clip's first half second, before gaze has settled.
    """
    videos = next(iter(results.values())).videos
    usual = usual_length([video.entry.info.edges()[-1] for video in videos.values()])
    steps = int(min(_LAG_SECONDS, (usual - EARLY_SECONDS) / 3) / _STEP_SECONDS + SLACK)
    if steps < _MIN_STEPS:
        return {}
    shifts = np.arange(-steps, steps + 1, dtype=np.float64) * _STEP_SECONDS
    usable = {name: _usable_rows(video, shifts[-1]) for name, video in videos.items()}
    share = _LAG_FRAMES / max(sum(map(len, usable.values())), 1)
    sums: dict[str, list[Sums | None]] = {name: [] for name in results}
    for video, rows in usable.items():
        if len(rows):
            gaze = _ShiftedGaze(videos[video], rows[spread(len(rows), int(share * len(rows)) + 1)], shifts)
            for name, result in results.items():
                sums[name].append(gaze.sums(result.videos[video].entry.record))
    whole = {name: [part for part in parts if part is not None] for name, parts in sums.items()}
    groups = [videos[name].entry.footage for name, rows in usable.items() if len(rows)]
    return {name: _lag(shifts, parts, groups) for name, parts in whole.items() if 0 < len(parts) == len(sums[name])}


def timing_table(models: Iterable[tuple[str, Response | None, Response | None, Lag | None]], measure: str) -> Table:
    """A row from each name, response to onset, response to cuts and lag. `measure` is `ig` or `ll`."""
    rows = [
        [
            name,
            number(to_onset.early if to_onset else None),
            number(to_cut.early if to_cut else None),
            number(lag.peak if lag else None, "z.2f"),
            number(lag.asymmetry if lag else None),
        ]
        for name, to_onset, to_cut, lag in models
    ]
    metric = METRICS[measure]
    notes = [
        f"Onset and Cut: {metric} in the first {EARLY_SECONDS} s of a clip or shot, minus {metric} later in it.",
        "Best shift: the seconds d at which frame t's prediction best fits the gaze at t + d, if there is a clear"
        " peak. Below zero, the model trails the viewers.",
        f"Later − earlier: mean {metric} for d above zero, minus that for d below.",
    ]
    return Table("onset, cuts and lag", ["", "Onset", "Cut", "Best shift", "Later − earlier"], rows, notes)


def shifted(info: VideoInfo, frames: Ints, seconds: Floats) -> Ints:
    """Shifts × frames: the frame shown that long after the middle of each. Outside the video, -1 or `n_frames`."""
    edges = info.edges()
    return np.searchsorted(edges, (edges[frames] + edges[frames + 1]) / 2 + seconds[:, None], side="right") - 1


def points_on(point_frames: Ints, frames: Ints) -> tuple[Ints, Ints]:
    """For every point on any of `frames`: the place of its frame among them, and its own index."""
    first = np.searchsorted(point_frames, frames)
    counts = np.searchsorted(point_frames, frames, side="right") - first
    place = np.repeat(np.arange(len(frames)), counts)
    return place, first[place] + np.arange(len(place)) - (np.cumsum(counts) - counts)[place]


def shots(info: VideoInfo, cuts: Sequence[int]) -> list[Span]:
    """The span of each shot that begins with a cut."""
    return list(pairwise(info.edges()[[*cuts, info.n_frames]].tolist()))


def curve_length(lengths: Sequence[float], most: float) -> float:
    """The seconds for which a curve follows clips or shots of these lengths. Very brief ones are ignored."""
    return min(most, usual_length([length for length in lengths if length > EARLY_SECONDS] or lengths))


def _response(result: Result, column: str, spans: Mapping[str, Sequence[Span]], most: float) -> Response | None:
    """Pool the gain by the time since each span began.

    Every bin holds the same spans, and a frame of each, so that the curve does not bend as short ones end.
    """
    frame_seconds = max(1 / result.videos[name].entry.info.fps for name in spans)
    width = max(_BIN_SECONDS, result.manifest.options.every * frame_seconds)
    reach = curve_length([end - start for own in spans.values() for start, end in own], most)
    n_bins = max(math.floor(reach / width + SLACK), 1)
    curves, contrasts = [], []
    for name, own in spans.items():
        events = [(*_since(result.videos[name], column, span), span[1] - span[0]) for span in own]
        whole = [_binned(since / width, gain, n_bins) for since, gain, length in events if length + SLACK >= reach]
        curves.append(sum(whole, np.zeros((2, n_bins))))
        contrasts.append(np.sum([_contrast(since, gain) for since, gain, _ in events], axis=0))
    groups, (sums, counts) = [result.videos[name].entry.footage for name in spans], np.transpose(contrasts)
    curve = Curve.pooled((np.arange(n_bins) + 0.5) * width, curves, groups)
    return None if np.isnan(curve.value).all() else Response(curve, jackknife(sums, counts, groups))


def _since(video: ScoredVideo, column: str, span: Span) -> tuple[Floats, Floats]:
    """For the points within a span, the seconds since it began and the gain."""
    times = video.entry.info.edges()[video.points["frame"]]
    inside = slice(*np.searchsorted(times, span))
    gain = video.points[column].astype(np.float64) - video.points.get("centerbias", 0)
    return times[inside] - span[0] + SLACK, gain[inside]


def _binned(position: Floats, gain: Floats, n_bins: int) -> Sums:
    """Weigh all bins alike, or videos would take turns to dominate as a bin holds two frames or three."""
    bins = position.astype(np.int64)
    sums, counts = (np.bincount(bins, weights, n_bins)[:n_bins] for weights in (gain, None))
    weights = (counts > 0) * counts.mean()
    return np.stack([sums / counts.clip(min=1) * weights, weights])


def _contrast(since: Floats, gain: Floats) -> tuple[float, int]:
    early = since < EARLY_SECONDS
    if early.all() or not early.any():
        return 0.0, 0
    return float((gain[early] - gain[~early].mean()).sum()), int(early.sum())


def _usable_rows(video: ScoredVideo, reach: float) -> Ints:
    info = video.entry.info
    earliest, latest = shifted(info, video.frames["frame"], np.array([-reach - EARLY_SECONDS, reach]))
    return np.flatnonzero((earliest >= 0) & (latest < info.n_frames))


class _ShiftedGaze:
    """The gaze at each time shift from some of a video's scored frames, whether or not it was scored itself."""

    def __init__(self, video: ScoredVideo, rows: Ints, shifts: Floats) -> None:
        info, baselines = video.entry.info, read_record(video.entry.baselines)
        points = baselines.points if baselines else video.points
        self._rows, self._shifts = rows, shifts
        self._whole_frames = np.unique(np.round(shifts * info.fps)) / info.fps
        targets = shifted(info, video.frames["frame"][rows], self._whole_frames)
        place, index = points_on(points["frame"], targets.ravel())
        self._shift, self._row = np.divmod(place, len(rows))
        self._x, self._y = (np.floor(points[axis][index]) + 0.5 for axis in "xy")
        self._size = info.width, info.height
        self._prior = points["centerbias"][index] if "centerbias" in points else 0.0

    def sums(self, record: str) -> Sums | None:
        """One model's gain at each shift, interpolated between whole frames. None without its thumbnails."""
        from scipy.ndimage import map_coordinates

        thumbnails = read_thumbnails(record)
        if thumbnails is None:
            return None
        density = np.exp2(thumbnails[self._rows].astype(np.float32))
        _, n_rows, n_columns = density.shape
        at = self._row, self._y * (n_rows / self._size[1]) - 0.5, self._x * (n_columns / self._size[0]) - 0.5
        gain = np.log2(map_coordinates(density, at, order=1, mode="nearest")) - self._prior
        totals = (np.bincount(self._shift, weights, len(self._whole_frames)) for weights in (gain, None))
        return np.stack([np.interp(self._shifts, self._whole_frames, total) for total in totals])


def _lag(shifts: Floats, videos: Sequence[Sums], groups: Sequence[str]) -> Lag:
    def asymmetry(parts: Sequence[Sums]) -> float:
        return float(np.mean(means(parts)[shifts > 0] - means(parts)[shifts < 0]))

    return Lag(
        Curve.pooled(shifts, videos, groups), _peak(shifts, videos, groups), leave_one_out(asymmetry, videos, groups)
    )


def _peak(shifts: Floats, videos: Sequence[Sums], groups: Sequence[str]) -> Score:
    """The best shift. A flat curve has a highest point too, so one counts only if it stands clear of both ends."""
    top = int(means(videos).argmax())

    def stands_above(end: int) -> bool:
        return bool(differs(leave_one_out(lambda parts: float(means(parts)[top] - means(parts)[end]), videos, groups)))

    def position(parts: Sequence[Sums]) -> float:
        """The vertex of a parabola through the highest point and its neighbours."""
        values = means(parts)
        best = int(values[1:-1].argmax()) + 1
        before, at, after = values[best - 1 : best + 2]
        bend = 2 * at - before - after
        return float(shifts[best] + (_STEP_SECONDS * np.clip((after - before) / (2 * bend), -1, 1) if bend > 0 else 0))

    return leave_one_out(position, videos, groups) if stands_above(0) and stands_above(-1) else Score()
