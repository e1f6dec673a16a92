"""From a model's grid to a density on the video's pixels, a batch of frames at a time.

Densities here are relative to the uniform one: their mean is 1, and their log2 at a gaze point is its LL. A density is
a separable linear function of its grid, so most of what the metrics need is computed without a full map.
"""

import functools
import math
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
        mean = ((probabilities.float() @ self._across.share.float()).double() @ self._down.share)[:, None, None]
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
        """For each frame, 1 over the standard deviation of its pixels, or 0 if they are all equal."""
        terms = self._down.root_of_squares(self._across.root_of_squares(self._centred).mT)
        variance = torch.linalg.vector_norm(terms.mT, dim=2).double().square().sum(1)
        return torch.where(variance > _FLAT_VARIANCE, variance.clamp(min=_FLAT_VARIANCE).rsqrt(), 0.0)

    def covariance(self, down: Tensor | None, across: Tensor) -> Tensor:
        """For each frame, the covariance over pixels with the map downᵀ × across, or with `across` if `down` is None.

        `down` is frames × terms × height, and `across` frames × terms × width.
        """
        centred, columns = self._centred, self._across.onto_cells(across)
        if down is None:
            product = centred * self._down.onto_cells(columns.mT).mT
        else:
            product = (self._down.onto_cells(down) @ centred) * columns
        return product.sum(2).sum(1, dtype=torch.float64) / (self.width * self.height)

    def on(self, tiles: Tiles) -> Tensor:
        """Tiles × pixels: the density on each tile, row by row. A plateau stays exactly flat, so ties stay ties."""
        per_row = self._rows.shape[2] // tiles.size
        first = (tiles.frame * (self.grid.shape[1] * per_row) + tiles.column).int()
        taps, weights = (own.view(-1, _TAPS * tiles.size) for own in (self._down.taps, self._down.weights))
        index = torch.add(first[:, None], taps.index_select(0, tiles.row), alpha=per_row)
        return _bags(self._rows.view(-1, tiles.size), index, weights.index_select(0, tiles.row)).view(len(tiles), -1)

    def bounds(self, size: int) -> tuple[Tensor, Tensor]:
        """Frames × rows × columns of tiles: a value that no pixel of a tile is below, and one that none is above."""

        def extreme(of: Callable[[Tensor, int], Tensor]) -> Tensor:
            tall = self._down.resized(_transposed(of(torch.unflatten(self._columns, 1, (-1, size)), 2)))
            return of(torch.unflatten(tall, 1, (-1, size)), 2)

        return extreme(torch.amin) * (1 - _ROUNDING), extreme(torch.amax) * (1 + _ROUNDING)

    def full(self) -> Tensor:
        """Frames × height × width: the density at every pixel."""
        return self._down.resized(self._rows)[:, : self.height, : self.width]

    @cached_property
    def _centred(self) -> Tensor:
        return self.grid - 1

    @cached_property
    def _columns(self) -> Tensor:
        """Frames × padded width × rows: the grid resized across."""
        return self._across.resized(_transposed(self.grid))

    @cached_property
    def _rows(self) -> Tensor:
        """The same as frames × rows × padded width."""
        return _transposed(self._columns)


_TAPS = 3
_RIDGE = 1e-10
"""Where cells outnumber pixels, their matrix of products is singular. Without this, its factor would be unstable."""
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
    root: Tensor
    """The diagonal and the superdiagonal of R, where |R × cells|² is the mean square over pixels."""

    def resized(self, cells: Tensor) -> Tensor:
        """From frames × cells × anything to frames × padded pixels × the same."""
        frames = len(cells)
        first = torch.arange(0, frames * self.cells, self.cells, dtype=torch.int32, device=cells.device)
        rows = _bags(cells.flatten(0, 1), first[:, None, None] + self.taps, self.weights.repeat(frames, 1))
        return rows.view(frames, len(self.taps), -1)

    def root_of_squares(self, values: Tensor) -> Tensor:
        """Terms whose squares along the last axis add up to the mean square of the values, once interpolated."""
        terms = values * self.root[0]
        terms[..., :-1].addcmul_(values[..., 1:], self.root[1, :-1])
        return terms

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
    blend = low[:pixels].bincount(part * (1 - part), cells)
    root = _cholesky((share * (1 + _RIDGE) - blend - blend.roll(1)) / pixels, blend / pixels)
    near, far = low.where(fraction <= 0.5, high), high.where(fraction <= 0.5, low)
    f = fraction.minimum(1 - fraction)
    taps, weights = torch.stack([far, near, near], 1).int(), torch.stack([f, -f, torch.ones_like(f)], 1)
    return _Axis(cells, *(own.to(device) for own in (taps, weights, share / pixels, root)))


def _cholesky(diagonal: Tensor, beside: Tensor) -> Tensor:
    """The two diagonals of a tridiagonal matrix's upper factor. A row of zeros stays one."""
    factor = [(0.0, 0.0)]
    for square, product in zip(diagonal.tolist(), beside.tolist(), strict=True):
        own = math.sqrt(square - factor[-1][1] ** 2)
        factor.append((own, product / own if own else 0.0))
    return torch.tensor(factor[1:], dtype=torch.float32, device="cpu").T.contiguous()


def _transposed(matrices: Tensor) -> Tensor:
    """`matrices.mT`, contiguous. On a CPU, shuffling channels does that with vector instructions, and `mT` without."""
    if not matrices.is_cpu:
        return matrices.mT.contiguous()
    frames, rows, columns = matrices.shape
    channels_last = matrices.reshape(frames, 1, 1, -1).permute(0, 3, 1, 2)
    return functional.channel_shuffle(channels_last, rows).reshape(frames, columns, rows)


def _bags(table: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of a table's rows, `_TAPS` at a time, which torch writes in one pass."""
    weights = weights.view(-1, _TAPS)
    return functional.embedding_bag(index.view(-1, _TAPS), table.contiguous(), per_sample_weights=weights, mode="sum")
