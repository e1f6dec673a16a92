"""Scores a frame's density against its gaze. The scorer never knows which model it scores."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from salzoo.scoring.density import TILE, Density
from salzoo.scoring.empirical import Blur, EmpiricalMap, sum_of_squares, without_floor
from salzoo.scoring.protocols import Convention
from salzoo.scoring.ranks import Ranker

Pixels = tuple[Tensor, Tensor]
"""Columns and rows."""

_JUDD_SAUC_LEVELS = 10


@dataclass(frozen=True)
class Target:
    """One frame's gaze, prepared once for all the models of a run."""

    x: Tensor
    y: Tensor
    empirical: EmpiricalMap | None


class Scorer:
    """The metrics that need every pixel, for the frames of one video.

    Each is a value for every gaze point, or a single value for the frame.
    """

    def __init__(
        self,
        width: int,
        height: int,
        sigma: float,
        negatives: Pixels | None,
        metrics: Collection[str],
        device: torch.device,
    ) -> None:
        """`sigma` is in pixels. `negatives` are sAUC's, which is left out without them."""
        self.width, self.height, self.device = width, height, device
        self.metrics = set(metrics) - ({"sauc"} if negatives is None else set())
        self._negatives = negatives
        self._blur = Blur(sigma, width, height, device)

    def target(self, x: Tensor, y: Tensor, empirical: Tensor | None = None) -> Target:
        """From a frame's gaze pixels, and the dataset's own empirical map if that is to be used."""
        x, y = x.to(self.device), y.to(self.device)
        if not self.metrics & {"cc", "sim", "kld"}:
            return Target(x, y, None)
        return Target(
            x,
            y,
            self._blur(x, y) if empirical is None else EmpiricalMap.from_image(empirical.to(self.device)),
        )

    def score(self, density: Density, target: Target) -> dict[str, Tensor]:
        """The metrics asked for."""
        if not self.metrics:
            return {}
        padded = density.padded()
        full = padded[: self.height, : self.width]
        scores = self._ranks(padded, target) if self.metrics & {"auc", "sauc"} else {}
        if target.empirical and "sim" in self.metrics:
            scores["sim"] = self._sim(full, target.empirical)
        if target.empirical and "kld" in self.metrics:
            scores["kld"] = target.empirical.kld(full)
        if self.metrics & {"nss", "cc"}:
            # In place, and so last.
            centred = full.sub_(torch.where(density.grid.min() == density.grid.max(), density.grid[0, 0], 1.0))
            deviation = (sum_of_squares(centred) / full.numel()).sqrt()
            scores["nss"] = self._nss(torch.where(deviation > 0, centred[target.y, target.x] / deviation, 0.0))
            if target.empirical:
                scores["cc"] = target.empirical.cc(centred, deviation)
        return {name: value for name, value in scores.items() if name in self.metrics}

    @cached_property
    def _ranker(self) -> Ranker:
        """Among all pixels, and then among sAUC's negatives."""
        shape = [-(-side // TILE) * TILE for side in (self.height, self.width)]
        counts = torch.zeros(1 + ("sauc" in self.metrics), *shape)
        counts[0, : self.height, : self.width] = 1
        if "sauc" in self.metrics and self._negatives:
            x, y = self._negatives
            counts[1] = torch.bincount(y * shape[1] + x, minlength=shape[0] * shape[1]).view(shape)
        return Ranker(counts.to(self.device))

    def _ranks(self, padded: Tensor, target: Target) -> dict[str, Tensor]:
        shares = self._ranker.share_below(padded, padded[target.y, target.x])
        return dict(zip(("auc", "sauc"), shares.T, strict=False))

    def _nss(self, standardised: Tensor) -> Tensor:
        return standardised

    def _sim(self, density: Tensor, empirical: EmpiricalMap) -> Tensor:
        return empirical.sim(density)


class JuddScorer(Scorer):
    """The DHF1K leaderboard's definitions, with each of its random steps replaced by its expected value."""

    def target(self, x: Tensor, y: Tensor, empirical: Tensor | None = None) -> Target:
        fixated = (y * self.width + x).unique()
        return super().target(fixated % self.width, fixated // self.width, empirical)

    def _ranks(self, padded: Tensor, target: Target) -> dict[str, Tensor]:
        scores = {"auc": self._auc_judd(padded, target)}
        if "sauc" in self.metrics:
            lifted = padded - padded.min()
            coarse = (lifted / lifted.max().clamp(min=1e-30)).mul_(_JUDD_SAUC_LEVELS).floor_()
            scores["sauc"] = super()._ranks(coarse, target)["sauc"].mean()
        return scores

    def _auc_judd(self, padded: Tensor, target: Target) -> Tensor:
        """Knots at fixated values only add half a step, at the lowest of them, to the exact area.

        The leaderboard breaks ties with noise, which on average puts the last of m tied fixations below
        m / (m + 1) of the unfixated pixels that it ties with.
        """
        full, values = padded[: self.height, : self.width], padded[target.y, target.x]
        n, lowest = len(values), values.min()
        unfixated = full.numel() - n
        exact = (super()._ranks(padded, target)["auc"].mean() * full.numel() - n / 2) / unfixated
        tied = (values == lowest).sum().double()
        above = (full > lowest).sum() - (n - tied) + ((full == lowest).sum() - tied) * tied / (tied + 1)
        area: Tensor = exact + above / unfixated / (2 * n)
        return area

    def _nss(self, standardised: Tensor) -> Tensor:
        return standardised.mean() * float((1 - 1 / (self.width * self.height)) ** 0.5)

    def _sim(self, density: Tensor, empirical: EmpiricalMap) -> Tensor:
        return empirical.min_max_scaled().sim(without_floor(density))


SCORERS: dict[Convention, type[Scorer]] = {"mit": Scorer, "judd": JuddScorer}
