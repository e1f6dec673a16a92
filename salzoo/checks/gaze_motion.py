"""Compares gaze with the motion in the picture, to detect a time offset, swapped axes or a flipped y."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from salzoo.data.dataset import Clip
from salzoo.data.decode import Frame
from salzoo.data.gaze import Floats, Ints
from salzoo.data.video import Video

_STEP_S = 0.1
_GRID, _BLUR_CELLS = 48, 1.5
_NOISE_LEVELS = 0.5
"""Grey levels of change that compression alone causes, and that must not count as motion."""
_MAX_CLIPS, _MAX_PIXELS = 8, 2.5e9
_SHORTEST_S, _LONGEST_S = 2.0, 20.0
_LAGS = np.arange(-30, 31)
_NATURAL = (_LAGS >= -2) & (_LAGS <= 7)
"""Eyes anticipate motion by up to 0.2 s, and trail it by up to 0.7 s."""
_USUAL_LAG = 2
_BLOCK_STEPS = 10
_MIN_BLOCKS, _MIN_T, _MIN_RATIO = 8, 2.2, 1.5


@dataclass(frozen=True)
class Excerpt:
    """A clip's opening seconds in steps of 0.1 s, and the gaze on them as fractions of the picture."""

    motion: NDArray[np.float32]
    """How much the picture changes, as step × row × column, standardised within each step."""
    step: Ints
    x: Floats
    y: Floats

    def under_gaze(self, maps: NDArray[np.float32], lag: int, swap: bool = False) -> Floats:
        """For each second, the mean of `maps` under the gaze that comes `lag` steps later."""
        row, column = ((_GRID * values).astype(int) for values in ((self.x, self.y) if swap else (self.y, self.x)))
        seen = self.step - lag
        values = np.where((seen >= 0) & (seen < len(maps)), maps[seen.clip(0, len(maps) - 1), row, column], 0)
        _, block = np.unique(self.step // _BLOCK_STEPS, return_inverse=True)
        return np.asarray(np.bincount(block, values) / np.bincount(block), dtype=np.float64)


def excerpts(clips: Sequence[Clip]) -> list[Excerpt]:
    """Decode the openings of the few clips for which that is cheapest."""
    usable = [c for c in clips if c.info.n_frames / c.info.fps >= _SHORTEST_S]
    chosen: list[Excerpt] = []
    pixels = 0
    for clip in sorted(usable, key=lambda c: c.info.width * c.info.height * c.info.fps):
        if len(chosen) == _MAX_CLIPS or pixels > _MAX_PIXELS:
            break
        if excerpt := _excerpt(clip):
            chosen.append(excerpt)
            pixels += round(len(excerpt.motion) * _STEP_S * clip.info.fps) * clip.info.width * clip.info.height
    return chosen


def time_offset(sample: Sequence[Excerpt]) -> float | None:
    """The seconds by which gaze comes too late (negative: too early), if it clearly does."""
    changes = [excerpt.motion - excerpt.motion.mean(axis=0) for excerpt in sample]
    agreement = np.array(
        [
            np.concatenate([e.under_gaze(change, lag) for e, change in zip(sample, changes, strict=True)])
            for lag in _LAGS.tolist()
        ]
    )
    means = agreement.mean(axis=1)
    best, natural = means.argmax(), np.where(_NATURAL, means, -np.inf).argmax()
    if not _clearly_better(agreement[best], agreement[natural]):
        return None
    return float(_LAGS[best] - _USUAL_LAG) * _STEP_S


def better_swapped(sample: Sequence[Excerpt]) -> bool:
    """Whether gaze clearly fits the motion better once its relative x and y change places."""
    swapped, given = (
        np.concatenate([e.under_gaze(e.motion, _USUAL_LAG, swap) for e in sample]) for swap in (True, False)
    )
    return _clearly_better(swapped, given)


def is_upright(sample: Sequence[Excerpt]) -> bool | None:
    """Whether gaze fits the motion better as it is than with the picture upside down; None unless that is clear."""
    flipped, given = (
        np.concatenate([e.under_gaze(e.motion[:, ::rows], _USUAL_LAG) for e in sample]) for rows in (-1, 1)
    )
    return True if _clearly_better(given, flipped) else False if _clearly_better(flipped, given) else None


def _clearly_better(rival: Floats, given: Floats) -> bool:
    """Whether `rival` beats `given` by a wide margin, and does so second after second."""
    gain = rival - given
    if len(gain) < _MIN_BLOCKS or rival.mean() <= _MIN_RATIO * max(given.mean(), 0):
        return False
    return bool(gain.mean() > _MIN_T * gain.std(ddof=1) / np.sqrt(len(gain)))


def _excerpt(clip: Clip) -> Excerpt | None:
    if clip.video is None or clip.gaze is None:
        return None
    edges = clip.info.edges()
    times = np.arange(0, min(edges[-2], _LONGEST_S), _STEP_S)
    step = ((edges[clip.gaze.frame] + edges[clip.gaze.frame + 1]) / 2 / _STEP_S).astype(np.int64)
    keep = step < len(times) - 1
    if not keep.any():
        return None
    frames, order = np.unique(np.searchsorted(edges, times, side="right") - 1, return_inverse=True)
    with Video.open(clip.video) as video:
        pictures = np.stack(list(video.read(frames.tolist(), _small)))[order]
    change = np.abs(np.diff(pictures.astype(np.float32), axis=0)).mean(axis=3)
    motion = np.stack([cv2.GaussianBlur(_shrunk(one, _GRID), (0, 0), _BLUR_CELLS) for one in change])
    motion = (motion - motion.mean((1, 2), keepdims=True)) / (motion.std((1, 2), keepdims=True) + _NOISE_LEVELS)
    x, y = clip.gaze.x[keep] / clip.info.width, clip.gaze.y[keep] / clip.info.height
    return Excerpt(motion.astype(np.float32), step[keep], x, y)


def _small(picture: Frame) -> MatLike:
    """Shrink a frame in two steps, since averaging is quick only over whole blocks of pixels."""
    return _shrunk(cv2.resize(picture, (8 * _GRID, 8 * _GRID)), 2 * _GRID)


def _shrunk(picture: MatLike, side: int) -> MatLike:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
