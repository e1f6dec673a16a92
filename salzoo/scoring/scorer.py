"""Scores a video's densities against its gaze, a batch of frames at a time. It never knows which model it scores."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from salzoo.data.gaze import Gaze
from salzoo.scoring.auc import Auc, JuddAuc, NtireAuc, mean_over_points
from salzoo.scoring.density import Density, Tiles, pixels
from salzoo.scoring.empirical import EmpiricalMaps, GazeBlur
from salzoo.scoring.protocols import Convention

_BATCH_PIXELS = {"cpu": 1 << 24}
_MOST_FRAMES = 64


@dataclass(frozen=True)
class GazeBatch:
    """The gaze pixels of some frames, as frames × points. Frames with fewer points are padded."""

    x: Tensor
    y: Tensor
    valid: Tensor
    """False for the padding."""
    index: Tensor
    """Each point's place among the video's. The padding's is one past the last."""


class DeviceGaze:
    """One video's gaze, moved to the device once."""

    def __init__(self, gaze: Gaze, device: torch.device) -> None:
        _, starts, self._counts = np.unique(gaze.frame, return_index=True, return_counts=True)
        self._n_points, self._device = len(gaze), device
        self._pixels = torch.nn.functional.pad(torch.stack(pixels(gaze)), (0, 1)).to(device)
        self._spans = torch.from_numpy(np.stack([starts, starts + self._counts])[..., None]).to(device)

    def batch(self, rows: slice) -> GazeBatch:
        """The points of some of the frames that have gaze, which are counted from 0."""
        starts, ends = self._spans[:, rows]
        index = starts + torch.arange(int(self._counts[rows].max()), device=self._device)
        valid = index < ends
        index = index.where(valid, self._n_points)
        x, y = self._pixels[:, index]
        return GazeBatch(x, y, valid, index)


@dataclass(frozen=True)
class Target:
    """Some frames' gaze, prepared once for all the models of a run."""

    x: Tensor
    y: Tensor
    valid: Tensor
    empirical: EmpiricalMaps | None


class Scorer:
    """The metrics other than LL, for the frames of one video. Each is frames × points, or one value for each frame."""

    _auc_type: type[Auc] = Auc

    def __init__(
        self,
        width: int,
        height: int,
        sigma: float,
        negatives: Tensor | None,
        metrics: Collection[str],
        device: torch.device,
    ) -> None:
        """`sigma` is in pixels. `negatives` counts sAUC's negatives on each pixel; without it there is no sAUC."""
        self.width, self.height, self.device = width, height, device
        self.metrics = set(metrics) - ({"sauc"} if negatives is None else set())
        self.batch_size = min(max(_BATCH_PIXELS.get(device.type, 1 << 27) // (width * height), 1), _MOST_FRAMES)
        """How many frames are best scored at a time."""
        self._negatives = negatives
        self._blur = GazeBlur(sigma, width, height, device)

    def target(self, gaze: GazeBatch, images: Tensor | None = None) -> Target:
        """Prepare gaze for scoring. `images` are the dataset's own empirical maps, if those are to be used."""
        needed = bool(self.metrics & {"cc", "sim", "kld"})
        return Target(gaze.x, gaze.y, gaze.valid, self._empirical(gaze, images) if needed else None)

    def score(self, density: Density, target: Target) -> dict[str, Tensor]:
        """Compute this scorer's metrics for a batch of frames."""
        scores = self._auc(density, target.x, target.y, target.valid) if self.metrics & {"auc", "sauc"} else {}
        if "nss" in self.metrics:
            scores["nss"] = self._nss(density, target)
        if target.empirical and "cc" in self.metrics:
            scores["cc"] = target.empirical.cc(density)
        if target.empirical and self.metrics & {"sim", "kld"}:
            scores |= self._by_pixel(density, target.empirical)
        return {name: value for name, value in scores.items() if name in self.metrics}

    @cached_property
    def _auc(self) -> Auc:
        negatives = self._negatives if "sauc" in self.metrics else None
        return self._auc_type(self.width, self.height, negatives, self.device)

    def _empirical(self, gaze: GazeBatch, images: Tensor | None) -> EmpiricalMaps:
        """A blank image gives way to the blurred gaze."""
        if images is None:
            return self._blur(gaze.x, gaze.y, gaze.valid)
        is_blank, images = images.amax((1, 2), keepdim=True) <= 0, images.to(self.device)
        if is_blank.any():
            down, across = self._blur.profiles(gaze.x, gaze.y, gaze.valid)
            blurred = down[..., : self.height].mT @ across[..., : self.width]
            images = torch.where(is_blank.to(self.device), blurred, images)
        return EmpiricalMaps.from_images(images)

    def _nss(self, density: Density, target: Target) -> Tensor:
        return density.nss(target.x, target.y)

    def _by_pixel(self, density: Density, empirical: EmpiricalMaps) -> dict[str, Tensor]:
        terms = {name: getattr(empirical, name) for name in ("sim", "kld") if name in self.metrics}
        return dict(zip(terms, empirical.means(density.on, *terms.values()), strict=True))


class JuddScorer(Scorer):
    """The DHF1K leaderboard's definitions, with each of its random steps replaced by its expected value."""

    _auc_type = JuddAuc

    def target(self, gaze: GazeBatch, images: Tensor | None = None) -> Target:
        """Points on one pixel count once."""
        place = (gaze.y * self.width + gaze.x).where(gaze.valid, -1).sort(1).values
        is_new = place != torch.nn.functional.pad(place[:, :-1], (1, 0), value=-1)
        place = place.clamp(min=0)
        return super().target(GazeBatch(place % self.width, place // self.width, is_new, gaze.index), images)

    def _nss(self, density: Density, target: Target) -> Tensor:
        mean = mean_over_points(super()._nss(density, target), target.valid)
        return mean * float((1 - 1 / (self.width * self.height)) ** 0.5)

    def _by_pixel(self, density: Density, empirical: EmpiricalMaps) -> dict[str, Tensor]:
        """SIM min-max scales both maps. A flat one stays as it is."""
        return _lifted_sim_and_kld(density, _floor(density.full()), empirical)


class NtireScorer(Scorer):
    """The NTIRE challenge's definitions: one value for each frame, in which every gaze point counts."""

    _auc_type = NtireAuc

    def _nss(self, density: Density, target: Target) -> Tensor:
        return mean_over_points(super()._nss(density, target), target.valid)

    def _by_pixel(self, density: Density, empirical: EmpiricalMaps) -> dict[str, Tensor]:
        """A prediction is min-max scaled before it is resized, which leaves nothing of a flat one."""
        is_flat = density.grid.amin((1, 2)) == density.grid.amax((1, 2))
        scores = _lifted_sim_and_kld(density, _floor(density.grid), empirical)
        return scores | {"sim": scores["sim"].masked_fill(is_flat, 0)}


SCORERS: dict[Convention, type[Scorer]] = {"mit": Scorer, "judd": JuddScorer, "ntire": NtireScorer}


def _lifted_sim_and_kld(density: Density, floor: Tensor, empirical: EmpiricalMaps) -> dict[str, Tensor]:
    """For SIM, the density's `floor` and each empirical map's lowest value move to zero, and the means back to 1."""
    images = empirical.across if empirical.down is None else empirical.down.mT @ empirical.across
    lifted = EmpiricalMaps.from_images(images - _floor(images)[:, None, None])

    def lifted_density(tiles: Tiles) -> Tensor:
        return (density.on(tiles) - floor[tiles.frame, None]) / (1 - floor[tiles.frame, None])

    return {
        "sim": lifted.means(lifted_density, lifted.sim)[0],
        "kld": empirical.means(density.on, empirical.kld)[0],
    }


def _floor(maps: Tensor) -> Tensor:
    """Each map's lowest value, or 0 if it is flat."""
    least = maps.amin((1, 2))
    return least.where(least < maps.amax((1, 2)), 0)
