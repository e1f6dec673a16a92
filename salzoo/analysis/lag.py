"""Anticipation or lag: how well the prediction for one frame fits the gaze a little earlier or later."""

from collections.abc import Mapping, Sequence

import numpy as np

from salzoo.analysis.estimates import Curve, Sums, differs, leave_one_out, means, spread, usual_length
from salzoo.analysis.findings import Lag
from salzoo.analysis.frames import points_on, shifted
from salzoo.analysis.responses import EARLY_SECONDS, SLACK
from salzoo.data.gaze import Floats, Ints
from salzoo.evaluation.joined import ScoredVideo
from salzoo.evaluation.records import read_record, read_thumbnails
from salzoo.evaluation.result import Result
from salzoo.scoring.intervals import Score

_REACH_SECONDS, _STEP_SECONDS = 1.0, 0.05
_MIN_STEPS = 2
_FRAMES = 2000
"""About as many predictions of a dataset are tried at every shift."""


def lags(results: Mapping[str, Result]) -> dict[str, Lag]:
    """For those of a group of comparable results whose thumbnails are stored. Empty if the clips are too short.

    The same predictions are scored at every shift, and never on a clip's first half second, before gaze has settled.
    """
    videos = next(iter(results.values())).videos
    usual = usual_length([video.entry.info.edges()[-1] for video in videos.values()])
    steps = int(min(_REACH_SECONDS, (usual - EARLY_SECONDS) / 3) / _STEP_SECONDS + SLACK)
    if steps < _MIN_STEPS:
        return {}
    shifts = np.arange(-steps, steps + 1, dtype=np.float64) * _STEP_SECONDS
    usable = {name: _usable_rows(video, shifts[-1]) for name, video in videos.items()}
    share = _FRAMES / max(sum(map(len, usable.values())), 1)
    sums: dict[str, list[Sums | None]] = {name: [] for name in results}
    for video, rows in usable.items():
        if len(rows):
            trial = _Trial(videos[video], rows[spread(len(rows), int(share * len(rows)) + 1)], shifts)
            for name, result in results.items():
                sums[name].append(trial.sums(result.videos[video].entry.record))
    whole = {name: [part for part in parts if part is not None] for name, parts in sums.items()}
    return {name: _lag(shifts, parts) for name, parts in whole.items() if 0 < len(parts) == len(sums[name])}


def _usable_rows(video: ScoredVideo, reach: float) -> Ints:
    info = video.entry.info
    earliest, latest = shifted(info, video.frames["frame"], np.array([-reach - EARLY_SECONDS, reach]))
    return np.flatnonzero((earliest >= 0) & (latest < info.n_frames))


class _Trial:
    """All the gaze around some of a video's scored frames, whether or not it was scored itself."""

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
        """Of one model's gain at each shift, interpolated between whole frames. None without its thumbnails."""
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


def _lag(shifts: Floats, videos: Sequence[Sums]) -> Lag:
    def asymmetry(parts: Sequence[Sums]) -> float:
        return float(np.mean(means(parts)[shifts > 0] - means(parts)[shifts < 0]))

    return Lag(Curve.pooled(shifts, videos), _peak(shifts, videos), leave_one_out(asymmetry, videos))


def _peak(shifts: Floats, videos: Sequence[Sums]) -> Score:
    """A flat curve has a highest point too, so one counts only if it stands clear of both ends."""
    top = int(means(videos).argmax())

    def stands_above(end: int) -> bool:
        return bool(differs(leave_one_out(lambda parts: float(means(parts)[top] - means(parts)[end]), videos)))

    def position(parts: Sequence[Sums]) -> float:
        """The vertex of a parabola through the highest point and its neighbours."""
        values = means(parts)
        best = int(values[1:-1].argmax()) + 1
        before, at, after = values[best - 1 : best + 2]
        bend = 2 * at - before - after
        return float(shifts[best] + (_STEP_SECONDS * np.clip((after - before) / (2 * bend), -1, 1) if bend > 0 else 0))

    return leave_one_out(position, videos) if stands_above(0) and stands_above(-1) else Score()
