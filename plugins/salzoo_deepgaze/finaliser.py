"""From DeepGaze MR's coarse priority map to a log density."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TAPS = 97


class Spread(nn.Module):
    """Nearest-neighbour enlargement and then Gaussian blur along one axis, as a single matrix."""

    def __init__(self) -> None:
        super().__init__()
        self.sigma: Tensor
        self.grid: Tensor
        self.register_buffer("sigma", torch.empty(1))
        self.register_buffer("grid", torch.empty(_TAPS))

    def forward(self, cells: int, pixels: int) -> Tensor:
        """Cells × pixels: what each cell adds to each pixel."""
        kernel = (-0.5 * (self.grid / self.sigma) ** 2).softmax(0)
        impulses = functional.interpolate(torch.eye(cells, device=kernel.device)[:, None], pixels)
        padded = functional.pad(impulses, (_TAPS // 2, _TAPS // 2), "replicate")
        return functional.conv1d(padded, kernel[None, None])[:, 0]


class Finaliser(nn.Module):
    """Enlarges and blurs priority maps, and adds the weighted log of the centre bias."""

    def __init__(self) -> None:
        super().__init__()
        self.gauss_x, self.gauss_y = Spread(), Spread()
        self.center_bias_weight = nn.Parameter(torch.empty(1))

    def forward(self, priority: Tensor, centerbias: Tensor, size: tuple[int, int]) -> Tensor:
        """Frames × height × width, not normalised. `centerbias` holds probabilities, on any grid."""
        down, across = self.gauss_y(priority.shape[1], size[0]), self.gauss_x(priority.shape[2], size[1])
        floor = torch.finfo(centerbias.dtype).tiny  # the log of 0 would make the weight's gradient NaN
        prior = functional.interpolate(centerbias.clamp(min=floor).log()[None, None], size)[0]
        logits: Tensor = down.T @ priority @ across + self.center_bias_weight * prior
        return logits
