"""Exact ranks of a few values among millions of weighted pixels, without sorting the pixels.

Most tiles of a map lie wholly above or below a given value, and count as a whole. Only the tiles that its
contour crosses are compared pixel by pixel.
"""

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from salzoo.scoring.density import TILE

_PAIRS_AT_ONCE = 1 << 14


class Ranker:
    """Ranks among one or more sets of negatives, each given as a count for every pixel of a padded map."""

    def __init__(self, counts: Tensor) -> None:
        sets, height, width = counts.shape
        tiled = counts.view(sets, height // TILE, TILE, width // TILE, TILE).transpose(2, 3)
        self._counts = tiled.reshape(sets, -1, TILE * TILE)
        self._tile_counts = self._counts.sum(2, dtype=torch.float64).T.contiguous()
        self._totals = self._tile_counts.sum(0)
        runs = torch.arange(height * width // TILE, device=counts.device)
        self._runs = runs.view(height // TILE, TILE, -1).transpose(1, 2).reshape(-1, TILE)

    def share_below(self, padded: Tensor, values: Tensor) -> Tensor:
        """Values × sets: the share of each set's negatives below each value. A tie is worth a half."""
        levels, inverse = values.unique(return_inverse=True)
        bands = padded.view(-1, TILE, padded.shape[1])
        lowest = max_pool1d(bands.amin(1).neg_(), TILE).neg_().flatten()
        highest = max_pool1d(bands.amax(1), TILE).flatten()
        first, end = torch.bucketize(lowest, levels), torch.bucketize(highest, levels, right=True)
        whole = self._tile_counts.new_zeros(len(self._totals), len(levels) + 1)
        below = whole.index_add_(1, end, self._tile_counts.T).cumsum(1)[:, :-1]
        crossings = end - first
        tiles = torch.repeat_interleave(crossings)
        crossed = torch.arange(len(tiles), device=tiles.device) - (crossings.cumsum(0) - end)[tiles]
        for tile, level in zip(tiles.split(_PAIRS_AT_ONCE), crossed.split(_PAIRS_AT_ONCE), strict=True):
            below.index_add_(1, level, self._within(padded, tile, levels[level]))
        return (below.T / self._totals)[inverse]

    def _within(self, padded: Tensor, tiles: Tensor, levels: Tensor) -> Tensor:
        runs = self._runs.index_select(0, tiles).flatten()
        above = padded.view(-1, TILE).index_select(0, runs).view(-1, TILE * TILE).sub_(levels[:, None]).sign_()
        surplus = torch.stack([counts.index_select(0, tiles).mul_(above).sum(1) for counts in self._counts])
        return (self._tile_counts[tiles].T - surplus) / 2
