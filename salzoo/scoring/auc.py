"""AUC and shuffled AUC (sAUC) of a batch of densities, by the MIT/Tuebingen definitions and by Judd's."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from salzoo.scoring.density import Density, Tiles

Pixels = tuple[Tensor, Tensor]
"""The columns and the rows of some pixels."""

_TILE, _LARGE_TILE, _LARGE_PICTURE = 8, 16, 1 << 20
"""The side of a tile, and that in a picture of more than so many pixels."""
_JUDD_SAUC_LEVELS = 10
_PIXELS_AT_ONCE = {"cpu": 1 << 20}


class Auc:
    """The exact AUC and sAUC of each gaze point, for the frames of one video.

    AUC's negatives are all the pixels. `shuffled` is the number of sAUC's on each pixel, or None to leave it out. No
    pixels are sorted: most tiles of a map lie wholly above or below a given value, and count as a whole. Only the
    tiles that its contour crosses are compared pixel by pixel.
    """

    def __init__(self, width: int, height: int, shuffled: Tensor | None, device: torch.device) -> None:
        self._tile = size = _LARGE_TILE if width * height > _LARGE_PICTURE else _TILE
        self._shape = -(-height // size), -(-width // size)
        self._counts, self._places = (own.to(device) for own in _negatives_by_tile(width, height, size, shuffled))
        self._tile_counts = self._counts.sum(1).double()[self._places.T].contiguous()
        self._totals = self._tile_counts.sum(1)

    def __call__(self, density: Density, x: Tensor, y: Tensor, valid: Tensor) -> dict[str, Tensor]:
        """Score each frame's density at frames × points of gaze pixels, of which only the `valid` count."""
        return dict(zip(("auc", "sauc"), self.shares_below(density, _values_at(density, x, y), valid), strict=False))

    def shares_below(
        self,
        density: Density,
        values: Tensor,
        valid: Tensor,
        rising: Callable[[Tensor, Tensor], Tensor] = lambda values, frame: values,
    ) -> Tensor:
        """Sets of negatives × frames × points: the share of the negatives below each value. A tie is worth a half.

        `rising` is applied to all of the density first. It takes values and their frames, and never falls.
        """
        frames, points = values.shape
        each = torch.arange(frames, device=values.device)[:, None]
        values = rising(values, each)
        levels = _distinct(values, valid)
        lowest, highest = (
            own[:, : self._shape[0], : self._shape[1]].contiguous().view(frames, -1)
            for own in density.bounds(self._tile)
        )
        first = torch.searchsorted(levels, rising(lowest, each))
        end = torch.searchsorted(levels, rising(highest, each), right=True)
        crossings, end = (end - first).flatten(), (end + each * (points + 1)).flatten()
        whole = self._tile_counts.new_zeros(len(self._totals), frames * (points + 1))
        whole.scatter_add_(1, end.expand(len(whole), -1), self._tile_counts.repeat(1, frames))
        below = whole.view(-1, frames, points + 1).cumsum(2).flatten(1)
        crossed = torch.repeat_interleave(crossings)
        level = torch.arange(len(crossed), device=end.device) - (crossings.cumsum(0) - end).index_select(0, crossed)
        step = _PIXELS_AT_ONCE.get(values.device.type, 1 << 27) // self._tile**2
        for place, own in zip(crossed.split(step), level.split(step), strict=True):
            frame, tile = place // lowest.shape[1], place % lowest.shape[1]
            pixels = rising(
                density.on(Tiles(self._tile, frame, tile // self._shape[1], tile % self._shape[1])), frame[:, None]
            )
            above = pixels.sub_(levels.take(own - frame)[:, None]).sign_()
            counts = self._counts.index_select(0, self._places.index_select(0, tile).flatten())
            surplus = counts.view(len(tile), len(below), above.shape[1]).mul_(above[:, None]).sum(2).T
            below.scatter_add_(1, own.expand(len(below), -1), (self._tile_counts.index_select(1, tile) - surplus) / 2)
        place = torch.searchsorted(levels, values.contiguous()).expand(len(below), -1, -1)
        return below.view(-1, frames, points + 1).gather(2, place) / self._totals[:, None, None]


class JuddAuc(Auc):
    """AUC-Judd and sAUC as the DHF1K leaderboard defines them: one value for a frame, from distinct gaze pixels."""

    def __call__(self, density: Density, x: Tensor, y: Tensor, valid: Tensor) -> dict[str, Tensor]:
        full, values = density.full(), _values_at(density, x, y)
        scores = {"auc": self._auc_judd(density, full, values, valid)}
        if len(self._totals) > 1:
            least = full.amin((1, 2))
            extent = (full.amax((1, 2)) - least).clamp(min=1e-30)

            def coarse(values: Tensor, frame: Tensor) -> Tensor:
                return ((values - least[frame]) / extent[frame]).mul_(_JUDD_SAUC_LEVELS).floor_()

            scores["sauc"] = mean_over_points(self.shares_below(density, values, valid, coarse)[1], valid)
        return scores

    def _auc_judd(self, density: Density, full: Tensor, values: Tensor, valid: Tensor) -> Tensor:
        """The exact area plus half a step at the lowest fixated value, since the curve has knots at fixations only.

        The leaderboard breaks ties with noise, which on average puts the last of m tied fixations below
        m / (m + 1) of the unfixated pixels that it ties with.
        """
        n_pixels, n = density.width * density.height, valid.sum(1).double()
        lowest = values.where(valid, torch.inf).amin(1, keepdim=True)
        exact = (mean_over_points(self.shares_below(density, values, valid)[0], valid) * n_pixels - n / 2) / (
            n_pixels - n
        )
        side = (full - lowest[..., None]).sign_()
        balance, unequal = side.sum(2).sum(1, dtype=torch.float64), side.abs_().sum(2).sum(1, dtype=torch.float64)
        tied = ((values == lowest) & valid).sum(1).double()
        above = (unequal + balance) / 2 - (n - tied) + (n_pixels - unequal - tied) * tied / (tied + 1)
        return exact + above / (n_pixels - n) / (2 * n)


class NtireAuc(Auc):
    """AUC-Judd as the NTIRE challenge computes it, except that a tie is worth a half. One value for a frame."""

    def __call__(self, density: Density, x: Tensor, y: Tensor, valid: Tensor) -> dict[str, Tensor]:
        """The curve rises by one step at each of a frame's n gaze points, repeated ones included, from the highest.

        At the kth, the false positives are the pixels that reach its value, less k, out of all but two pixels.
        """
        below, *shuffled = self.shares_below(density, _values_at(density, x, y), valid)
        n_pixels, n = density.width * density.height, valid.sum(1).double()
        reaching = (1 - below) * n_pixels + 0.5  # a point's own pixel counts whole
        mean, last = mean_over_points(reaching, valid) - (n + 1) / 2, reaching.where(valid, 0).amax(1) - n
        scores = [1 - (mean - last / (2 * n)) / (n_pixels - 2), *(mean_over_points(own, valid) for own in shuffled)]
        return dict(zip(("auc", "sauc"), scores, strict=False))


def fixed_map_auc(picture: Tensor, gaze: Pixels, shuffled: Tensor | None) -> dict[str, Tensor]:
    """Each gaze point's AUC and sAUC on one map of height × width that serves for all frames, and is sorted once."""
    ordered, order = picture.flatten().sort()
    values = picture[gaze[1], gaze[0]]
    ends = torch.stack([torch.searchsorted(ordered, values, right=right) for right in (False, True)])
    scores = {"auc": ends.sum(0) / (2 * len(ordered))}
    if shuffled is not None:
        below = functional.pad(shuffled.flatten()[order].cumsum(0, dtype=torch.float64), (1, 0))
        scores["sauc"] = below[ends].sum(0) / (2 * below[-1])
    return scores


def mean_over_points(values: Tensor, valid: Tensor) -> Tensor:
    """Each frame's mean of frames × points, over the points that are `valid`; NaN without any."""
    return values.where(valid, 0).sum(1) / valid.sum(1)


def _negatives_by_tile(width: int, height: int, size: int, shuffled: Tensor | None) -> tuple[Tensor, Tensor]:
    """A table whose rows count the negatives on each pixel of a tile; and tiles × sets of negatives of its rows.

    AUC needs four rows: for whole tiles, and for those cut by the right edge, by the lower one, and by both.
    """
    rows, columns = -(-height // size), -(-width // size)
    down, across = (torch.arange(size) <= torch.tensor([[size], [(side - 1) % size]]) for side in (height, width))
    table = torch.empty(4 + (0 if shuffled is None else rows * columns), size, size)
    table[:4] = (down[:, None, :, None] & across[:, None]).flatten(0, 1)
    tile = torch.arange(rows * columns)
    places = [2 * (tile // columns == rows - 1) + (tile % columns == columns - 1)]
    if shuffled is not None:
        padded = functional.pad(shuffled, (0, columns * size - width, 0, rows * size - height))
        table[4:].view(rows, columns, size, size).copy_(padded.view(rows, size, columns, size).transpose(1, 2))
        places.append(4 + tile)
    return table.flatten(1), torch.stack(places, 1)


def _values_at(density: Density, x: Tensor, y: Tensor) -> Tensor:
    """The density at gaze pixels, to the last bit as the tiles have it."""
    frame = torch.arange(len(x), device=x.device)[:, None].expand_as(x)
    tiles = Tiles(_TILE, frame.flatten(), (y // _TILE).flatten(), (x // _TILE).flatten())
    return density.on(tiles).gather(1, (y % _TILE * _TILE + x % _TILE).view(-1, 1)).view_as(x)


def _distinct(values: Tensor, valid: Tensor) -> Tensor:
    """Each frame's valid values in ascending order, each once, followed by infinities."""
    ordered = values.where(valid, torch.inf).sort(1).values
    is_new = ordered != functional.pad(ordered[:, :-1], (1, 0), value=-torch.inf)
    return ordered.where(is_new, torch.inf).sort(1).values
