"""The gold standard behind a stored result: its maps, and how well one frame's map predicts another's gaze."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from salzoo.analysis.timing import points_on
from salzoo.core.arguments import checked
from salzoo.core.errors import SalzooError, unknown
from salzoo.data.dataset import Clip, Dataset
from salzoo.data.gaze import Floats, Gaze, Ints
from salzoo.data.video import Grid
from salzoo.evaluation.baselines import split_baselines
from salzoo.results.outdated import split_at_hand
from salzoo.results.result import Result
from salzoo.results.scored_video import ScoredVideo
from salzoo.results.store import THUMBNAIL_CELLS, read_record
from salzoo.scoring.density import cell_middles, grid_at_middles
from salzoo.scoring.fitting import WINDOWS, GoldParameters
from salzoo.scoring.gold import GoldMixture
from salzoo.scoring.kde import GazeKde, Points
from salzoo.scoring.split import Split

_BATCH_CELLS = 1 << 18


class Transfer(NamedTuple):
    """LL and IG, summed over `n` gaze points."""

    ll: float
    ig: float
    n: int


@dataclass(frozen=True, eq=False)
class VideoGold:
    """One video's gold standard, which can be evaluated on any frame."""

    clip: Clip
    parameters: GoldParameters
    centerbias: Grid | None

    @cached_property
    def _kde(self) -> GazeKde:
        return GazeKde(self.clip.require_gaze(), self.clip.info)

    def grids(self, frames: Ints, cells: int = THUMBNAIL_CELLS) -> Floats:
        """The density from all viewers, as frames × rows × columns. Each frame's grid has a mean of 1."""
        distinct, order = np.unique(frames, return_inverse=True)
        x, y = cell_middles(self.clip.info, cells)
        prior = grid_at_middles(self.centerbias, self.clip.info, x, y)
        batches = torch.from_numpy(distinct).split(max(_BATCH_CELLS // cells**2, 1))
        density = np.concatenate([self._mixed(batch, x, y, prior) for batch in batches])
        normalised: Floats = density / density.mean((1, 2), keepdims=True)
        return normalised[order]

    def transfer(self, sources: Ints, targets: Ints) -> Transfer:
        """Score each source frame's density on its target frame's gaze.

        `sources` ascends. Whoever is scored is left out of the density.
        """
        pair, index = points_on(self.clip.require_gaze().frame, targets)
        if not len(index):
            return Transfer(0.0, 0.0, 0)
        gaze = self._kde.points[torch.from_numpy(index)]
        queries = Points(torch.from_numpy(sources[pair]), gaze.x, gaze.y, gaze.subject)
        mixture = GoldMixture.at(self._kde, queries, self.centerbias)
        ll = float(np.log2(mixture.density(self.parameters)).sum())
        return Transfer(ll, ll - float(np.log2(mixture.centerbias).sum()), len(index))

    def _mixed(self, frames: Tensor, x: Tensor, y: Tensor, prior: Floats) -> Floats:
        """The density at the columns `x` and the rows `y`. The centre bias stands in where there is no gaze."""
        gold, windows = self.parameters, zip(WINDOWS, self.parameters.window_widths, strict=False)
        estimates = [
            self._kde.on_frame_on_grid(frames, x, y, gold.pilot, gold.width),
            *(self._kde.nearby_on_grid(frames, x, y, seconds, width) for seconds, width in windows),
        ]
        components = [np.ones_like(prior), prior, *(np.where(own.isnan(), prior, own) for own in estimates)]
        return np.asarray(sum(weight * own for weight, own in zip(gold.weights, components, strict=False)))


@checked
def gold_density(result: Result, video: str, frames: Sequence[int], cells: int = THUMBNAIL_CELLS) -> Floats:
    """The gold standard of a result's protocol, from all viewers: frames × rows × columns, relative to uniform.

    `cells` counts along the longer side. A gold model is left out, since only its values at gaze points are exact.
    """
    if video not in result.videos:
        raise unknown("video", video, result.videos, "in this result")
    n_frames = result.videos[video].entry.info.n_frames
    if not len(frames) or not all(0 <= frame < n_frames for frame in frames):
        raise SalzooError(f"Name one or more of the frames of {video}, which run from 0 to {n_frames - 1}.")
    split = scored_split(result)
    (gold,) = video_golds(split, [video], split.protocol.per_frame_gold)
    return gold.grids(np.array(frames), cells)


def scored_split(result: Result) -> Split:
    """The split that a result was scored on: from the dataset if that is unchanged, or else from the stored gaze."""
    manifest, split = result.manifest, split_at_hand(result.manifest)
    with suppress(SalzooError):
        if split and split.gaze_digest == manifest.identity.gaze:
            return split
    name, clips = str(manifest.options.split), [stored_clip(video) for video in result.videos.values()]
    dataset = Dataset(manifest.dataset.label, tuple(replace(clip, split=name) for clip in clips))
    if (stored := Split(dataset, name, manifest.protocol)).gaze_digest == manifest.identity.gaze:
        return stored
    state = "is no longer as it was scored" if split else "can no longer be read where it was"
    raise SalzooError(f"{manifest.dataset.label} {state}, and the store holds only the gaze of the videos scored.")


def stored_clip(video: ScoredVideo) -> Clip:
    """A scored video with all its gaze, from the store. It has no file if that is gone or has changed."""
    entry, record = video.entry, read_record(video.entry.baselines)
    points, names, subject = record.points if record else video.points, (), None
    if "subject" in points:
        labels, subject = np.unique(points["subject"], return_inverse=True)
        names = tuple(labels.tolist())
    gaze = Gaze(points["frame"].astype(np.int64), points["x"], points["y"], subject, names, entry.dropped)
    return Clip(entry.name, entry.info, gaze, Path(str(entry.path)) if entry.is_at_hand else None, group=entry.group)


def video_golds(split: Split, videos: Sequence[str], per_frame: bool) -> list[VideoGold]:
    """The gold standard of each video, without a gold model. `per_frame` leaves out neighbouring frames."""
    baselines, clips = split_baselines(split), {clip.name: clip for clip in split.clips}
    gold = baselines.frame_gold if per_frame else baselines.gold
    if gold is None:
        raise SalzooError(f"{split.dataset.name} has no gold standard: that needs two or more known viewers.")
    return [VideoGold(clips[name], gold, split.centerbias(clips[name], baselines.sigma)) for name in videos]
