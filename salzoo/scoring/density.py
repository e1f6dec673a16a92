"""From a model's grid to a density on the video's pixels, a batch of frames at a time.

Densities here are relative to the uniform one: their mean is 1, and their log2 at a gaze point is its LL. A density is
a separable linear function of its grid, so most of what the metrics need is computed without a full map.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from salzoo.data.gaze import Floats, Gaze
from salzoo.data.probe import VideoInfo
from salzoo.data.video import Grid

UNIFORM_SHARE = 1e-6
LARGEST_TILE = 64
"""Pictures are padded to whole tiles of this many pixels a side. A density repeats its last row and column there."""


@dataclass(frozen=True)
class Tiles:
    """Some square tiles of a batch of pictures: the frame of each, and its row and column counted in tiles."""

    size: int
    frame: Tensor
    row: Tensor
    column: Tensor

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, part: slice) -> "Tiles":
        return Tiles(self.size, self.frame[part], self.row[part], self.column[part])


class Density:
    """Probabilities on a grid, resized bilinearly to the video, normalised, and mixed with a little uniform."""

    def __init__(self, probabilities: Tensor, width: int, height: int) -> None:
        """`probabilities` is frames × rows × columns."""
        self.width, self.height = width, height
        self._down = _axis(probabilities.shape[1], height, probabilities.device)
        self._across = _axis(probabilities.shape[2], width, probabilities.device)
        mean = _weighted(probabilities.float(), self._down.share, self._across.share)[:, None, None]
        # A grid finer than the video can hold all its mass between the pixels. What is left is uniform.
        scale = torch.where(mean <= 1e-30, 0.0, (1 - UNIFORM_SHARE) / mean.clamp(min=1e-30)).float()
        floor = torch.where(mean <= 1e-30, 1.0, UNIFORM_SHARE)
        self.grid = torch.addcmul(floor, probabilities.float(), scale)

    def at(self, x: Tensor, y: Tensor) -> Tensor:
        """The density at some pixels of each frame, given as frames × points. A fraction lies between pixels."""
        _, rows, columns = self.grid.shape
        left, right, across = _taps(x, columns, self.width)
        above, below, down = _taps(y, rows, self.height)
        corners = torch.stack([above, below])[:, None] * columns + torch.stack([left, right])
        values = self.grid.flatten(1).expand(2, 2, -1, -1).gather(3, corners)
        upper, lower = values[:, 0].lerp(values[:, 1], across)
        return torch.lerp(upper, lower, down)

    def ll(self, x: Tensor, y: Tensor) -> Tensor:
        """LL in bits at pixels that are given as for `at`."""
        return self.at(x, y).log2()

    def nss(self, x: Tensor, y: Tensor) -> Tensor:
        """The density's z-score at pixels that are given as for `at`. It is 0 where the density is flat."""
        return (self.at(x, y) - 1) * self.inverse_deviation[:, None]

    @cached_property
    def inverse_deviation(self) -> Tensor:
        """For each frame, 1 over the standard deviation of its pixels, or 0 if they are all equal.

        The mean square between two cells is that of the cells, less f(1 − f) times their squared difference.
        """
        down, across, centred = self._down, self._across, self.grid - 1
        sideways, downwards = centred.diff(dim=2), centred.diff(dim=1)
        variance = (
            _weighted(centred.square(), down.share, across.share)
            - _weighted(sideways.square(), down.share, across.blend)
            - _weighted(downwards.square(), down.blend, across.share)
            + _weighted(sideways.diff(dim=1).square(), down.blend, across.blend)
        )
        return torch.where(variance > _FLAT_VARIANCE, variance.clamp(min=_FLAT_VARIANCE).rsqrt(), 0.0)

    def covariance(self, down: Tensor | None, across: Tensor) -> Tensor:
        """For each frame, the covariance over pixels with the map downᵀ × across, or with `across` if `down` is None.

        `down` is frames × terms × height, and `across` frames × terms × width.
        """
        centred, columns = self.grid - 1, self._across.onto_cells(across)
        if down is None:
            product = centred * self._down.onto_cells(columns.mT).mT
        else:
            product = (self._down.onto_cells(down) @ centred) * columns
        return product.sum(2).sum(1, dtype=torch.float64) / (self.width * self.height)

    def on(self, tiles: Tiles) -> Tensor:
        """Tiles × pixels: the density on each tile, row by row. A plateau stays exactly flat, so ties stay ties."""
        frames, rows, _ = self.grid.shape
        per_strip = LARGEST_TILE // tiles.size
        column, frame = tiles.column.int(), tiles.frame.int()
        first = (column // per_strip * frames + frame) * (rows * per_strip) + column % per_strip
        taps, weights = (own.view(-1, _TAPS * tiles.size) for own in (self._down.taps, self._down.weights))
        index = torch.add(first[:, None], taps.index_select(0, tiles.row), alpha=per_strip)
        return _bags(self._strips.view(-1, tiles.size), index, weights.index_select(0, tiles.row)).view(len(tiles), -1)

    def bounds(self, size: int) -> tuple[Tensor, Tensor]:
        """Frames × rows × columns of tiles: a value that no pixel of a tile is below, and one that none is above."""
        frames, rows, _ = self.grid.shape
        runs = self._columns.view(-1, size, frames * rows)

        def extreme(of: Callable[[Tensor, int], Tensor]) -> Tensor:
            tall = _bags(of(runs, 1).view(-1, rows).T, self._down.taps, self._down.weights)
            return of(tall.view(-1, size, len(runs), frames), 1).permute(2, 0, 1)

        return extreme(torch.amin) * (1 - _ROUNDING), extreme(torch.amax) * (1 + _ROUNDING)

    def full(self) -> Tensor:
        """Frames × height × width: the density at every pixel."""
        frames, rows, _ = self.grid.shape
        first = torch.arange(0, frames * rows, rows, dtype=torch.int32, device=self.grid.device)
        index, weights = first[:, None, None] + self._down.taps, self._down.weights.repeat(frames, 1)
        padded = _bags(self._strips.transpose(0, 1).flatten(1), index, weights).view(frames, -1, len(self._columns))
        return padded[:, : self.height, : self.width]

    @cached_property
    def _columns(self) -> Tensor:
        """Padded width × (frames × rows): the grid resized across."""
        return _bags(self.grid.flatten(0, 1).T, self._across.taps, self._across.weights)

    @cached_property
    def _strips(self) -> Tensor:
        """The same as strips × (frames × rows) × a tile's width. It transposes faster so than as a whole."""
        return torch.unflatten(self._columns, 0, (-1, LARGEST_TILE)).mT.contiguous()


_TAPS = 3
_ROUNDING = 1e-6
_FLAT_VARIANCE = 1e-12
"""Below this, a density differs from uniform only by float32's rounding."""


def pixels(gaze: Gaze) -> tuple[Tensor, Tensor]:
    """The column and the row of the pixel at which each gaze point is scored."""
    return torch.from_numpy(gaze.x.astype(np.int64)), torch.from_numpy(gaze.y.astype(np.int64))


def gaze_fractions(gaze: Gaze, info: VideoInfo) -> NDArray[np.float32]:
    """Points × (x, y): the middle of the pixel at which each gaze point is scored, as fractions of the picture."""
    return ((np.floor(np.stack([gaze.x, gaze.y], 1)) + 0.5) / (info.width, info.height)).astype(np.float32)


def grid_at(grid: Grid, info: VideoInfo, x: Tensor, y: Tensor) -> Floats:
    """The density of a fixed grid, such as the centre bias, at those pixels, just as if a model had given it."""
    return Density(torch.from_numpy(grid)[None], info.width, info.height).at(x[None], y[None])[0].double().numpy()


def cell_middles(info: VideoInfo, cells: int) -> tuple[Tensor, Tensor]:
    """The pixel in the middle of each column, and of each row, of a grid with so many cells on the longer side."""
    sides = info.width, info.height
    counts = (max(round(side * cells / max(sides)), 1) for side in sides)
    x, y = ((2 * torch.arange(n) + 1) * side // (2 * n) for n, side in zip(counts, sides, strict=True))
    return x, y


def grid_at_middles(grid: Grid | None, info: VideoInfo, x: Tensor, y: Tensor) -> Floats:
    """Rows × columns: `grid_at` for the columns `x` and the rows `y`. Without a grid it is uniform."""
    if grid is None:
        return np.ones((len(y), len(x)))
    rows, columns = (axis.flatten() for axis in torch.meshgrid(y, x, indexing="ij"))
    return grid_at(grid, info, columns, rows).reshape(len(y), len(x))


def padded_length(pixels: int) -> int:
    """The length of a picture's side in whole tiles, as pixels."""
    return -(-pixels // LARGEST_TILE) * LARGEST_TILE


@dataclass(frozen=True)
class _Axis:
    """Linear interpolation along one axis, as torch's with `align_corners=False`."""

    cells: int
    taps: Tensor
    """For each pixel of the padded axis: the farther of its two cells, the nearer, and the nearer again."""
    weights: Tensor
    """Their weights: f, −f and 1. As f is at most a half, equal cells give their own value, to the last bit."""
    share: Tensor
    """How much each cell adds to the mean over pixels."""
    blend: Tensor
    """For each pair of neighbouring cells, the sum of f(1 − f) between them, divided by the number of pixels."""

    def onto_cells(self, values: Tensor) -> Tensor:
        """Share out values that lie on the pixels of the last axis among the cells: the transpose of interpolating."""
        n = values.shape[-1]
        far, near, part = self.taps[:n, 0].long(), self.taps[:n, 1].long(), values * self.weights[:n, 0]
        cells = values.new_zeros(*values.shape[:-1], self.cells)
        return cells.scatter_add_(-1, near.expand_as(part), values - part).scatter_add_(-1, far.expand_as(part), part)


def _taps(pixel: Tensor, cells: int, pixels: int) -> tuple[Tensor, Tensor, Tensor]:
    """The cells on either side of each pixel, and how far it lies towards the second."""
    position = (pixel.double() * (cells / pixels) + (cells / pixels - 1) / 2).clamp(0, cells - 1)
    low = position.long()
    return low, (low + 1).clamp(max=cells - 1), position.frac().float()


@functools.lru_cache(64)
@torch.inference_mode(False)
def _axis(cells: int, pixels: int, device: torch.device) -> _Axis:
    low, high, fraction = _taps(torch.arange(padded_length(pixels), device="cpu").clamp(max=pixels - 1), cells, pixels)
    part = fraction[:pixels].double()
    share = low[:pixels].bincount(1 - part, cells) + high[:pixels].bincount(part, cells)
    blend = low[:pixels].bincount(part * (1 - part), cells)[:-1]
    near, far = low.where(fraction <= 0.5, high), high.where(fraction <= 0.5, low)
    f = fraction.minimum(1 - fraction)
    taps, weights = torch.stack([far, near, near], 1).int(), torch.stack([f, -f, torch.ones_like(f)], 1)
    return _Axis(cells, *(own.to(device) for own in (taps, weights, share / pixels, blend / pixels)))


def _weighted(values: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """For each frame, the sum of its cells under separable weights."""
    return (values @ across.float()).double() @ down


def _bags(table: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of a table's rows, `_TAPS` at a time, which torch writes in one pass."""
    weights = weights.view(-1, _TAPS)
    return functional.embedding_bag(index.view(-1, _TAPS), table.contiguous(), per_sample_weights=weights, mode="sum")
