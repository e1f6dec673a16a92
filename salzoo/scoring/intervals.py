"""Pooled means and ratios, with leave-one-video-out jackknife intervals."""

import functools
import math

import msgspec
import numpy as np
from numpy.typing import ArrayLike

MIN_VIDEOS = 3


class Score(msgspec.Struct, frozen=True):
    """An estimate and its 95% interval. What cannot be computed is None."""

    value: float | None = None
    ci: tuple[float, float] | None = None


def jackknife(sums: ArrayLike, counts: ArrayLike) -> Score:
    """sum(sums) / sum(counts), from one pair for each video. A video with nothing in either is left out."""
    top, bottom = np.asarray(sums, np.float64), np.asarray(counts, np.float64)
    present = (top != 0) | (bottom != 0)
    top, bottom, n = top[present], bottom[present], int(present.sum())
    if bottom.sum() <= 0:
        return Score()
    value = float(top.sum() / bottom.sum())
    rest = bottom.sum() - bottom
    if n < MIN_VIDEOS or (rest <= 0).any():
        return Score(value)
    error = math.sqrt((n - 1) * ((top.sum() - top) / rest).var())
    margin = _t_quantile(n - 1) * error
    return Score(value, (value - margin, value + margin))


@functools.cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))
