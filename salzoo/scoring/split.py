"""One split of a dataset under one protocol: all that the baselines depend on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError, require_known
from salzoo.core.files import digest
from salzoo.data.dataset import ALL, TRAIN, Clip, Dataset, by_footage
from salzoo.data.gaze import Floats, Ints
from salzoo.data.probe import VideoInfo
from salzoo.data.video import Grid
from salzoo.scoring.centerbias import centerbias_grid, grid_shape, histogram
from salzoo.scoring.protocols import Protocol

MOST_NEGATIVES = 2**24
"""About as many gaze points, drawn at random, serve sAUC in a split that has more."""
_SIZES_KEPT = 8

Counts = NDArray[np.float32]
"""Height × width of whole numbers."""
_Points = tuple[VideoInfo, Floats, Floats]
_Size = tuple[int, int]


@dataclass(frozen=True)
class Split:
    """A dataset's split and its gaze. Nothing here depends on a model, or on the videos and frames that a run picks."""

    dataset: Dataset
    name: str
    protocol: Protocol

    @cached_property
    def clips(self) -> tuple[Clip, ...]:
        """The split's clips that have gaze."""
        clips = self.dataset.split(self.name)
        if all(clip.gaze is None for clip in clips):
            raise SalzooError(
                f"The gaze of {self.dataset.name}'s {self.name} split is withheld, so it cannot be scored here.\n"
                f"To export predictions: salzoo predict MODEL {self.dataset.name} --split {self.name} -o DIR"
            )
        if not any(clip.gaze for clip in clips):
            raise SalzooError(f"No gaze of {self.dataset.name}'s {self.name} split lies on any frame's picture.")
        return tuple(clip for clip in clips if clip.gaze)

    @cached_property
    def training_clips(self) -> tuple[Clip, ...]:
        """The training split's clips that have gaze; none if that split is itself being scored."""
        if self.name in (TRAIN, ALL):
            return ()
        return tuple(sorted((c for c in self.dataset.clips if c.split == TRAIN and c.gaze), key=lambda c: c.name))

    @property
    def prior_clips(self) -> tuple[Clip, ...]:
        """The clips whose gaze makes the centre bias."""
        return self.training_clips or self.clips

    @property
    def has_centerbias(self) -> bool:
        """Whether a centre bias exists. It does not if a clip has only related footage to learn one from."""
        return len(self._prior_groups) > 1 or all(clip.footage not in self._prior_groups for clip in self.clips)

    @cached_property
    def has_negatives(self) -> bool:
        """Whether sAUC has gaze on unrelated videos to compare with."""
        return len(by_footage(self.clips)) > 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the centre bias's grid."""
        return grid_shape([*self.training_clips, *self.clips])

    @cached_property
    def gaze_digest(self) -> str:
        """A digest of all the gaze behind the baselines and sAUC's negatives."""
        groups = self.training_clips, self.clips
        return digest([[(c.name, c.info.for_digest(), c.require_gaze().digest) for c in clips] for clips in groups])

    @cached_property
    def groups_digest(self) -> str | None:
        """A digest of which clips are related footage; None if no two are."""
        groups = by_footage((*self.training_clips, *self.clips)).values()
        related = sorted([clip.name for clip in clips] for clips in groups if len(clips) > 1)
        return digest(related) if related else None

    @cached_property
    def key(self) -> str:
        """Changes with anything that can change a baseline."""
        return digest(self.gaze_digest, self.groups_digest, self.protocol.version)

    def frames(self, clip: Clip, every: int, subset: str | None) -> Ints:
        """The frames of a clip that `--every` and `--subset` select, and that have gaze."""
        frames = np.intersect1d(clip.require_gaze().frame, every_nth(clip.info.n_frames, every))
        if subset is None:
            return frames
        require_known("subset", [subset], self.dataset.subsets, f"of {self.dataset.name}")
        return frames[np.isin(frames, self.dataset.subsets[subset].get(clip.name, ()))]

    def centerbias(self, clip: Clip | None, sigma: float | None) -> Grid | None:
        """The centre bias for a clip, which never holds the gaze on it or on related footage."""
        if sigma is None:
            return None
        own = self._prior_groups.get(clip.footage, []) if clip else []
        counts = self._counts - histogram(own, self.shape)
        return centerbias_grid(counts, sigma) if counts.any() else None

    def negatives(self, clip: Clip) -> Counts | None:
        """sAUC's negatives for a clip: how many gaze points of the split's unrelated videos fall on each pixel."""
        if not self.has_negatives:
            return None
        size = clip.info.height, clip.info.width
        counts = self._all_negatives(size).copy()
        np.subtract.at(counts.ravel(), _places(self._negatives.get(clip.footage, []), size), np.float32(1))
        return counts

    @cached_property
    def _all_negatives(self) -> Callable[[_Size], Counts]:
        """Counts all videos' points at a size, once, so that a run's time does not grow as the square of its videos."""
        everywhere = [own for group in self._negatives.values() for own in group]

        @lru_cache(_SIZES_KEPT)
        def counted(size: _Size) -> Counts:
            return np.bincount(_places(everywhere, size), minlength=size[0] * size[1]).astype(np.float32).reshape(size)

        return counted

    @cached_property
    def _negatives(self) -> dict[str, list[_Points]]:
        """By group of related footage, each clip's share of sAUC's negatives."""
        tables = [clip.require_gaze() for clip in self.clips]
        share, random, shares = MOST_NEGATIVES / sum(map(len, tables)), np.random.RandomState(0), defaultdict(list)
        for clip, gaze in zip(self.clips, tables, strict=True):
            kept = random.random_sample(len(gaze)) < share if share < 1 else slice(None)
            shares[clip.footage].append((clip.info, gaze.x[kept], gaze.y[kept]))
        return shares

    @cached_property
    def _prior_groups(self) -> dict[str, list[Clip]]:
        return by_footage(self.prior_clips)

    @cached_property
    def _counts(self) -> Floats:
        return histogram(self.prior_clips, self.shape)


def _places(clips: Sequence[_Points], size: _Size) -> Ints:
    """The pixel, counted row by row, on which each point falls in a picture of that size."""
    height, width = size
    places = (
        (y * (height / info.height)).astype(np.int64).clip(max=height - 1) * width
        + (x * (width / info.width)).astype(np.int64).clip(max=width - 1)
        for info, x, y in clips
    )
    return np.concatenate([np.empty(0, np.int64), *places])


def every_nth(n_frames: int, every: int) -> range:
    """Frames N // 2, N // 2 + N, …, or a short clip's middle one. Frame 0 would oversample the centred onset."""
    if every < 1:
        raise SalzooError(f"--every must be at least 1, not {every}.")
    return range(every // 2, n_frames, every) or range(n_frames // 2, n_frames // 2 + 1)
