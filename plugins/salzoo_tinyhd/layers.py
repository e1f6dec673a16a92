"""TinyHD's building blocks. Activations are batch × channels × time × height × width, channels last."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def conv_norm_relu6(
    inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int], groups: int = 1
) -> nn.Module:
    """Padded by (size − 1) // 2 on every axis."""
    time, height, width = ((size - 1) // 2 for size in kernel)
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (time, height, width), groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU6())


class Bottleneck(nn.Module):
    """MobileNetV2's inverted residual block in three dimensions. `span` is its kernel's length in time."""

    def __init__(
        self, inputs: int, outputs: int, expansion: int, span: int, stride: tuple[int, int, int], skip: bool
    ) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.skip = skip
        self.conv = nn.Sequential(
            *([conv_norm_relu6(inputs, hidden, (1, 1, 1), (1, 1, 1))] if expansion > 1 else []),
            conv_norm_relu6(hidden, hidden, (span, 3, 3), stride, groups=hidden),
            nn.Conv3d(hidden, outputs, 1, bias=False),
            nn.BatchNorm3d(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.conv(x)
        return y + x if self.skip else y


def join(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate channels."""
    return torch.cat([part.movedim(1, -1) for part in parts], -1).movedim(-1, 1)


def shuffle(x: Tensor) -> Tensor:
    """A 2× pixel shuffle of each time step."""
    frames = x.movedim(1, -1).flatten(0, 1).movedim(-1, 1)
    shuffled = nn.functional.pixel_shuffle(frames, 2).movedim(1, -1)
    return torch.unflatten(shuffled, 0, (len(x), -1)).movedim(-1, 1)
