"""Empirical maps, which are gaze under a Gaussian, and the metrics that compare a density with one: CC, SIM and KLD."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from salzoo.scoring.density import LARGEST_TILE, Density, Tiles, padded_length

TRUNCATE = 4.0
"""A Gaussian is cut off this many sigmas from its centre."""
_EPSILON = 2.2204e-16
_PIXELS_AT_ONCE = {"cpu": 1 << 19}
"""On a CPU, as many as stay in its cache."""


@dataclass(frozen=True, eq=False)
class EmpiricalMaps:
    """A batch of frames' maps, relative to uniform like a density. Only the tiles that are not all zero are held."""

    tiles: Tiles
    values: Tensor
    """Tiles × pixels."""
    down: Tensor | None
    across: Tensor
    """The maps as `Density.covariance` takes them."""
    n_pixels: int

    @classmethod
    def from_images(cls, images: Tensor) -> Self:
        """Normalise frames × height × width of any scale, such as a dataset's own maps."""
        frames, height, width = images.shape
        images, size = images / images.mean((1, 2), keepdim=True), LARGEST_TILE // 2
        padded = functional.pad(images, (0, padded_length(width) - width, 0, padded_length(height) - height))
        tiled = padded.view(frames, -1, size, padded.shape[2] // size, size).transpose(2, 3)
        held = tiled.amax((3, 4)).nonzero(as_tuple=True)
        return cls(Tiles(size, *held), tiled[held].flatten(1), None, images, width * height)

    @classmethod
    def from_profiles(cls, down: Tensor, across: Tensor, width: int, height: int, size: int) -> Self:
        """The maps downᵀ × across, from `GazeBlur.profiles`, on tiles of that size."""
        frames, points, _ = down.shape
        rows, columns = (own.view(frames, points, -1, size).transpose(1, 2).contiguous() for own in (down, across))
        tiles = Tiles(size, *(rows.amax(3).sign() @ columns.amax(3).sign().mT).nonzero(as_tuple=True))
        row, column = tiles.frame * rows.shape[1] + tiles.row, tiles.frame * columns.shape[1] + tiles.column
        values, step = down.new_empty(len(tiles), size, size), _tiles_at_once(points * size, down.device)
        for part in (slice(start, start + step) for start in range(0, len(tiles), step)):
            first, second = (
                rows.flatten(0, 1).index_select(0, row[part]),
                columns.flatten(0, 1).index_select(0, column[part]),
            )
            torch.bmm(first.mT, second, out=values[part])
        return cls(tiles, values.flatten(1), down[..., :height], across[..., :width], width * height)

    def cc(self, density: Density) -> Tensor:
        """Pearson's correlation with the density on each frame. It is 0 if either is flat."""
        return density.covariance(self.down, self.across) * density.inverse_deviation * self._inverse_deviation

    def sim(self, density: Tensor, values: Tensor) -> Tensor:
        """For each tile, the mass that a density and these maps have in common: its part of SIM."""
        return torch.minimum(density, values).sum(1)

    def kld(self, density: Tensor, values: Tensor) -> Tensor:
        """For each tile, its part of the density's KLD from these maps, in nats, regularised as MIT/Tuebingen does."""
        ratio = torch.addcdiv(self._epsilon, values, density + _EPSILON * self.n_pixels)
        return ratio.log_().mul_(values).sum(1)

    def means(self, density: Callable[[Tiles], Tensor], *terms: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Terms × frames: the mean over each frame's pixels of `sim`, `kld` or both, for a density given by tile."""
        step, sums = _tiles_at_once(self.values.shape[1], self.values.device), []
        for part in (slice(start, start + step) for start in range(0, len(self.tiles), step)):
            own = density(self.tiles[part])
            sums.append(torch.stack([term(own, self.values[part]) for term in terms]))
        return self._by_frame(torch.cat(sums, 1))

    @cached_property
    def _inverse_deviation(self) -> Tensor:
        variance = self._by_frame(torch.linalg.vector_norm(self.values, dim=1)[None].double().square())[0] - 1
        return torch.where(variance > 1e-6, variance.rsqrt(), 0.0)

    @cached_property
    def _epsilon(self) -> Tensor:
        return self.values.new_full((), _EPSILON)

    def _by_frame(self, sums: Tensor) -> Tensor:
        totals = sums.new_zeros(len(sums), len(self.across), dtype=torch.float64)
        return totals.index_add(1, self.tiles.frame, sums.double()) / self.n_pixels


class GazeBlur:
    """Makes empirical maps: gaze pixels under a Gaussian of `sigma` pixels, with zero padding."""

    def __init__(self, sigma: float, width: int, height: int, device: torch.device) -> None:
        self._width, self._height, self._reach = width, height, padded_length(max(width, height))
        distance = torch.arange(-self._reach, self._reach + 1, dtype=torch.float64)
        self._kernel = gaussian(distance, sigma, int(TRUNCATE * sigma + 0.5)).float().to(device)
        self._tile = LARGEST_TILE if sigma > LARGEST_TILE / 3 else LARGEST_TILE // 2

    def __call__(self, x: Tensor, y: Tensor, valid: Tensor) -> EmpiricalMaps:
        """The maps of frames × points, of which only the `valid` count."""
        return EmpiricalMaps.from_profiles(*self.profiles(x, y, valid), self._width, self._height, self._tile)

    def profiles(self, x: Tensor, y: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's Gaussian along the padded height and along the padded width, scaled to maps of mean 1."""
        down, across = self._along(y, self._height), self._along(x, self._width)
        mass = (down.sum(2) * across.sum(2) * valid).sum(1, keepdim=True)
        return down * (valid * (self._width * self._height) / mass)[..., None], across

    def _along(self, centres: Tensor, length: int) -> Tensor:
        profiles = self._kernel.unfold(0, padded_length(length), 1)[self._reach - centres]
        profiles[..., length:] = 0
        return profiles


def gaussian(distance: Tensor, sigma: float, radius: float) -> Tensor:
    """A Gaussian of height 1 that is zero beyond `radius`."""
    return torch.exp(-0.5 * (distance / sigma) ** 2) * (distance.abs() <= radius)


def _tiles_at_once(pixels: int, device: torch.device) -> int:
    return max(_PIXELS_AT_ONCE.get(device.type, 1 << 28) // pixels, 1)
