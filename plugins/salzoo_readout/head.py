"""The part that is trained."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

ZOOM = 2
"""How much finer than the backbone's grid the motion features and the density are."""
_WIDTH = 16
_BLUR_CELLS = 1.0
_CAUTION = 0.15
"""The centre bias's share of a prediction. Training cannot learn it, since the head errs far more on new videos."""


class Head(nn.Module):
    """It is small, and drops much of its input in training, since a study has few videos to learn from."""

    def __init__(self, appearance: int, motion: int) -> None:
        super().__init__()
        self.appearance = nn.Sequential(nn.Dropout2d(0.7), nn.Conv2d(appearance, _WIDTH, 1))
        self.motion = nn.Conv2d(motion, _WIDTH, 3, padding=1, padding_mode="replicate")
        self.priority = nn.Conv2d(_WIDTH, 1, 3, padding=1, padding_mode="replicate", bias=False)
        nn.init.zeros_(self.priority.weight)  # so that training starts from the centre bias
        self.log_blur = nn.Parameter(torch.zeros(()))
        self.centerbias_weight = nn.Parameter(torch.ones(()))

    def forward(self, appearance: Tensor, motion: Tensor, centerbias: Tensor) -> Tensor:
        """Log densities, not normalised. `centerbias` holds probabilities, on any grid."""
        seen = functional.interpolate(self.appearance(appearance), scale_factor=ZOOM, mode="bilinear")
        priority = self.priority(functional.gelu(seen + self.motion(motion)))[:, 0]
        rows, columns = priority.shape[1:]
        prior = functional.interpolate(centerbias[None, None], (rows, columns), mode="bilinear")[0]
        blurred = self._blur(rows) @ priority @ self._blur(columns).T
        log_prior = prior.clamp(min=1e-12).log()
        logits: Tensor = blurred + self.centerbias_weight * log_prior
        if self.training:
            return logits
        return torch.logaddexp(_with_mass(logits, 1 - _CAUTION), _with_mass(log_prior, _CAUTION))

    def _blur(self, cells: int) -> Tensor:
        position = torch.arange(cells, device=self.log_blur.device)
        return (-0.5 * ((position[:, None] - position) / (_BLUR_CELLS * self.log_blur.exp())) ** 2).softmax(1)


def _with_mass(logits: Tensor, mass: float) -> Tensor:
    return logits - logits.logsumexp((1, 2), keepdim=True) + math.log(mass)
