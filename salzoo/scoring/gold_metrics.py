"""The gold standard's AUC, sAUC and NSS, for which each viewer gets a whole map made of the other viewers' gaze."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from salzoo.data.video import Grid
from salzoo.scoring.auc import Pixels
from salzoo.scoring.density import cell_middles, grid_at_middles
from salzoo.scoring.fitting import WINDOWS, GoldParameters
from salzoo.scoring.kde import GazeKde, Points

_LEAST_CELLS = 256
_CELLS_PER_WIDTH = 2


@dataclass(frozen=True, eq=False)
class GoldScorer:
    """Scores one video's gold standard, a frame at a time.

    The density at a gaze point is exact. The rest of the picture, with which it is compared, is sampled at the middle
    pixel of each cell of a grid that is finer than the kernels.
    """

    kde: GazeKde
    gold: GoldParameters
    centerbias: Grid | None
    negatives: Tensor | None
    """The number of sAUC's negatives on each pixel. It is left out without them."""

    def score(self, points: Points, density: Tensor) -> dict[str, Tensor]:
        """Each metric at one frame's points, given the gold standard's `density` there."""
        subjects, own = points.subject.unique(return_inverse=True)
        maps = self._maps(int(points.frame[0]), subjects)
        deviation, mean = torch.std_mean(maps, 1, correction=0)
        below = (density[:, None] - maps[own]).sign_().add_(1).div_(2)
        below[torch.arange(len(points)), self._cell(points.x, points.y)] = 0.5  # a point ties with its own cell
        scores = {"auc": below.mean(1), "nss": ((density - mean[own]) / deviation[own]).where(deviation[own] > 0, 0)}
        if self._shuffled is not None:
            scores["sauc"] = below @ self._shuffled
        return scores

    def _maps(self, frame: int, subjects: Tensor) -> Tensor:
        """Subjects × cells: the mixture without each subject. The centre bias stands in where nobody else looked."""
        gold, (uniform, prior, *weights) = self.gold, self.gold.weights
        estimates = [self.kde.on_frame_without(frame, subjects, self._middles, gold.pilot, gold.width)]
        for seconds, width in zip(WINDOWS, gold.window_widths, strict=False):
            estimates.append(self.kde.nearby_without(frame, subjects, self._middles, seconds, width))
        maps = (uniform + prior * self._prior).repeat(len(subjects), 1)
        for weight, estimate in zip(weights, estimates, strict=True):
            estimate[estimate[:, 0].isnan()] = self._prior
            maps.add_(estimate, alpha=weight)
        return maps

    @cached_property
    def _middles(self) -> Pixels:
        """The pixel in the middle of each column of cells, and of each row. No cell is smaller than a pixel."""
        info, narrowest = self.kde.info, min((self.gold.width, *self.gold.window_widths))
        cells = max(_LEAST_CELLS, round(_CELLS_PER_WIDTH / narrowest))
        return cell_middles(info, min(cells, max(info.width, info.height)))

    def _cell(self, x: Tensor, y: Tensor) -> Tensor:
        """The cell that holds each pixel, counted row by row."""
        (columns, rows), info = map(len, self._middles), self.kde.info
        return (2 * y + 1) * rows // (2 * info.height) * columns + (2 * x + 1) * columns // (2 * info.width)

    @cached_property
    def _prior(self) -> Tensor:
        return torch.from_numpy(grid_at_middles(self.centerbias, self.kde.info, *self._middles)).float().flatten()

    @cached_property
    def _shuffled(self) -> Tensor | None:
        """Each cell's share of sAUC's negatives."""
        if self.negatives is None:
            return None
        y, x = self.negatives.nonzero(as_tuple=True)
        counts = self._cell(x, y).bincount(self.negatives[y, x].double(), len(self._prior))
        return (counts / counts.sum()).float()
