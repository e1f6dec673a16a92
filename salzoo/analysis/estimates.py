"""Jackknife intervals over videos for more than pooled means: differences, curves, and any statistic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from salzoo.data.gaze import Floats
from salzoo.evaluation.result import Result
from salzoo.scoring.intervals import MIN_VIDEOS, Score, jackknife

T = TypeVar("T")

Sums = Floats
"""One video's share of a curve: a row of sums, over a row of counts."""


@dataclass(frozen=True, eq=False)
class Curve:
    """Pooled values against seconds, with their 95% intervals. What cannot be computed is NaN."""

    x: Floats
    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def pooled(cls, x: Floats, videos: Sequence[Sums]) -> "Curve":
        """From each video's sums and counts."""
        scores = [jackknife(*column) for column in np.stack(videos).T]
        rows = [(score.value, *(score.ci or (None, None))) for score in scores]
        return cls(x, *np.array(rows, np.float64).T)

    def score(self, index: int) -> Score:
        """One point of the curve."""
        value, low, high = (float(row[index]) for row in (self.value, self.low, self.high))
        return Score() if np.isnan(value) else Score(value, None if np.isnan(low) else (low, high))


def means(videos: Sequence[Sums]) -> Floats:
    """The values of the pooled curve."""
    sums, counts = np.sum(videos, axis=0)
    values: Floats = sums / np.where(counts > 0, counts, np.nan)
    return values


def leave_one_out(statistic: Callable[[Sequence[T]], float], videos: Sequence[T]) -> Score:
    """Any statistic of the videos' parts. It returns NaN where it does not exist."""
    value, n = float(statistic(videos)) if videos else np.nan, len(videos)
    if np.isnan(value):
        return Score()
    if n < MIN_VIDEOS:
        return Score(value)
    rest = np.array([statistic([*videos[:index], *videos[index + 1 :]]) for index in range(n)])
    # The mean of these pseudo-values has the statistic's jackknife error, and is the statistic itself.
    interval = jackknife(value + (n - 1) * (rest.mean() - rest), np.ones(n)).ci
    return Score(value, None if np.isnan(rest).any() else interval)


def difference(first: Result, second: Result, metric: str) -> Score:
    """First minus second, paired by video. The two must be comparable."""
    ours, theirs = (np.array(result.ratios(metric)) for result in (first, second))
    if not len(ours) == len(theirs) == len(first.videos):
        return Score()
    return jackknife(ours[:, 0] - theirs[:, 0], ours[:, 1])


def differs(score: Score) -> bool | None:
    """Whether the interval leaves out zero; None without an interval."""
    return None if score.ci is None else not score.ci[0] <= 0 <= score.ci[1]


def usual_length(seconds: ArrayLike) -> float:
    """A length that at least three quarters of them reach."""
    return float(np.quantile(np.asarray(seconds, np.float64), 0.25, method="lower"))


def spread(n: int, most: int) -> list[int]:
    """At most that many of range(n), evenly."""
    most = min(n, most)
    return [(2 * index + 1) * n // (2 * most) for index in range(most)]
