"""One video of a result: the model's record, joined with the baselines at exactly the points scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from salzoo.data.gaze import Floats, Ints
from salzoo.evaluation.manifest import VideoEntry
from salzoo.evaluation.records import Columns, read_record
from salzoo.scoring.protocols import MAP_METRICS

Ratio = tuple[float, float]
"""A sum, and the count or sum that it is divided by."""


@dataclass(frozen=True, eq=False)
class ScoredVideo:
    """`points` has `frame`, `x`, `y`, `subject`, `ll`, `centerbias`, `gold`, `frame_gold` and per-point metrics.

    `frames` has `frame` and per-frame metrics. A column that cannot be computed is absent. `gold` is the
    protocol's own ceiling.
    """

    entry: VideoEntry
    frames: Columns
    points: Columns
    grid: tuple[int, ...]

    @cached_property
    def rows(self) -> Ints:
        """For each point, the row of its frame in `frames`."""
        return np.searchsorted(self.frames["frame"], self.points["frame"])

    @cached_property
    def n_gaze(self) -> Ints:
        """Points on each frame."""
        return np.bincount(self.rows)

    def by_frame(self, column: str) -> Floats:
        """The mean of a per-point column on each frame."""
        return np.bincount(self.rows, self.points[column]) / self.n_gaze

    @cached_property
    def ratios(self) -> dict[str, Ratio]:
        """This video's share of every pooled score, and of each baseline's LL and IG."""
        columns = {**self.frames, **self.points}
        names = ("ll", "centerbias", "gold", "frame_gold", *MAP_METRICS)
        ratios = {n: (float(columns[n].sum(dtype=np.float64)), float(len(columns[n]))) for n in names if n in columns}
        if "centerbias" in ratios:
            base, n = ratios["centerbias"]
            ratios["ig"] = ratios["ll"][0] - base, n
            for gold, share in (("gold", "ige"), ("frame_gold", "ige_frame")):
                if gold in ratios:
                    ratios[f"{gold}_ig"] = ratios[gold][0] - base, n
                    ratios[share] = ratios["ig"][0], ratios[gold][0] - base
        return ratios


def join(entry: VideoEntry, per_frame_gold: bool) -> ScoredVideo | None:
    """None if any of the video's records is gone or damaged."""
    record, baselines = read_record(entry.record), read_record(entry.baselines)
    gold = read_record(entry.gold) if entry.gold else None
    if record is None or baselines is None or (entry.gold and gold is None):
        return None
    scored = np.isin(baselines.points["frame"], record.numbers)
    points = {name: values[scored] for name, values in baselines.points.items()}
    points |= {**record.points, **(gold.points if gold else {})}
    if per_frame_gold and "frame_gold" in points:
        points["gold"] = points["frame_gold"]
    return ScoredVideo(entry, record.frames, points, record.grid)
