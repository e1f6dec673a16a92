"""One video's share of a result: its records joined, and their sums."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError
from salzoo.data.gaze import Floats, Ints
from salzoo.results.manifest import VideoEntry
from salzoo.results.store import Columns, Record, read_record
from salzoo.scoring.protocols import MAP_METRICS, Protocol

Reader = Callable[[str], Record | None]
"""Gives a record by its key."""
Ratio = tuple[float, float]
"""A sum, and the count or sum that it is divided by."""

_GOLDS = ("gold", "frame_gold")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredVideo:
    """`points` has `frame`, `x`, `y`, `subject`, `ll`, `centerbias`, `gold`, `frame_gold` and per-point metrics.

    `frames` has `frame` and per-frame metrics. A column that cannot be computed is absent. `gold` is the
    protocol's own ceiling. No table of scores needs `points`, which may therefore be left in the store.
    """

    entry: VideoEntry
    frames: Columns
    points: Columns
    grid: tuple[int, ...]
    n_gaze: Ints
    """The number of points on each frame."""
    sums: Mapping[str, Ratio]
    """The sum and the count of each metric, of each baseline's LL, and of the centre bias's other metrics."""
    one_viewer: bool
    """Whether all gaze on the video, scored or not, is one subject's."""
    is_centerbias: bool
    """Whether the model's LL is the centre bias's at every point."""

    @property
    def n_points(self) -> int:
        """The number of gaze points scored."""
        return int(self.n_gaze.sum())

    def by_frame(self, column: str) -> Floats:
        """The mean of a per-point column on each frame."""
        rows = np.searchsorted(self.frames["frame"], self.points["frame"])
        return np.bincount(rows, self.points[column]) / self.n_gaze

    @functools.cached_property
    def ratios(self) -> dict[str, Ratio]:
        """Its `sums`, with its share of IG, of IGE, and of the gold standard's IG."""
        ratios = dict(self.sums)
        if "centerbias" in ratios:
            base, n = ratios["centerbias"]
            ratios["ig"] = ratios["ll"][0] - base, n
            for gold, share in zip(_GOLDS, ("ige", "ige_frame"), strict=True):
                if gold in ratios:
                    ratios[f"{gold}_ig"] = ratios[gold][0] - base, n
                    ratios[share] = ratios["ig"][0], ratios[gold][0] - base
        return ratios

    def without_gold(self) -> "ScoredVideo":
        """The same video without either gold standard."""
        points = _LazyColumns(tuple(name for name in self.points if name not in _GOLDS), self.points.__getitem__)
        return replace(self, points=points, sums={name: own for name, own in self.sums.items() if name not in _GOLDS})

    def left_in_store(self, protocol: Protocol) -> "ScoredVideo":
        """The same video, whose points are read from the store whenever they are asked for."""
        return replace(self, points=_LazyColumns(tuple(self.points), _StoredPoints(self.entry, protocol).column))


@dataclass(frozen=True)
class VideoRecords:
    """The records behind one video's scores."""

    scores: Record
    """The model's record, with the gaze and the baselines' LL at each of its points."""
    baselines: Record
    """The baselines at all of the video's gaze, scored or not."""
    centerbias: Record | None
    """The centre bias's metrics other than LL, on the frames scored."""


def join(entry: VideoEntry, protocol: Protocol, read: Reader) -> VideoRecords | None:
    """A video's records, which `read` gives by key; None if any is gone or damaged."""
    record, baselines = read(entry.record), read(entry.baselines)
    gold, prior = (read(key) if key else None for key in (entry.gold, entry.centerbias))
    if record is None or baselines is None or (entry.gold and gold is None) or (entry.centerbias and prior is None):
        return None
    scored = np.isin(baselines.points["frame"], record.numbers)
    points = {name: values[scored] for name, values in baselines.points.items()}
    points |= {**record.points, **(gold.points if gold else {})}
    if protocol.per_frame_gold and "frame_gold" in points:
        points["gold"] = points["frame_gold"]
    return VideoRecords(replace(record, points=points), baselines, prior)


def read_video(entry: VideoEntry, protocol: Protocol, read: Reader) -> ScoredVideo | None:
    """A video's values and their sums; None if any record is gone or damaged."""
    records = join(entry, protocol, read)
    if records is None:
        return None
    frames, points, subject = records.scores.frames, records.scores.points, records.baselines.points.get("subject")
    return ScoredVideo(
        entry=entry,
        frames=frames,
        points=points,
        grid=records.scores.grid,
        n_gaze=np.bincount(np.searchsorted(frames["frame"], points["frame"])),
        sums=_sums(records, protocol),
        one_viewer=subject is not None and bool((subject == subject[0]).all()),
        is_centerbias="centerbias" in points and np.allclose(points["ll"], points["centerbias"], 0, 1e-4),
    )


def _sums(records: VideoRecords, protocol: Protocol) -> dict[str, Ratio]:
    columns = {**records.scores.frames, **records.scores.points}
    columns = {name: columns[name] for name in ("ll", "centerbias", *_GOLDS, *MAP_METRICS) if name in columns}
    if prior := records.centerbias:
        columns |= {f"centerbias_{name}": {**prior.frames, **prior.points}[name] for name in prior.map_metrics}
    sums = {name: (float(values.sum(dtype=np.float64)), float(len(values))) for name, values in columns.items()}
    if protocol.weighs_videos_alike:
        sums |= {name: (total / n, 1.0) for name, (total, n) in sums.items() if name.endswith(MAP_METRICS)}
    return sums


class _LazyColumns(Mapping[str, NDArray[Any]]):
    """Columns whose names are known, and whose values a function gives."""

    def __init__(self, names: tuple[str, ...], column: Callable[[str], NDArray[Any]]) -> None:
        self._names, self._column = names, column

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._column(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True, eq=False)
class _StoredPoints:
    """Where in the store a video's points lie."""

    entry: VideoEntry
    protocol: Protocol

    def column(self, name: str) -> NDArray[Any]:
        return _recent_points(self)[name]


@functools.lru_cache(2)
def _recent_points(stored: _StoredPoints) -> Columns:
    records = join(stored.entry, stored.protocol, read_record)
    if records is None:
        raise SalzooError(f"The records of {stored.entry.name} are no longer in the store. Repeat the run.")
    return records.scores.points
