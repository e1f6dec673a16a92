"""SlowFast-50 (Feichtenhofer et al., 2019), with a dilated last stage as for action detection."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import Conv3dNormActivation

SPEED_RATIO = 4
"""The fast path's frames for each one of the slow path's."""


class _Stage(NamedTuple):
    blocks: int
    width: int
    """Inside the slow path's bottlenecks. The fast path has an eighth of it."""
    stride: int
    dilation: int
    slow_steps: int
    """The slow path's kernel in time. The fast path's is always 3."""


_STAGES = _Stage(3, 64, 1, 1, 1), _Stage(4, 128, 2, 1, 1), _Stage(6, 256, 2, 1, 3), _Stage(3, 512, 1, 2, 3)
_SLOW_INPUTS = (64, 256, 512, 1024)


class SlowFast(nn.Module):
    """The stems are left to the caller, who can share them between windows."""

    def __init__(self) -> None:
        super().__init__()
        self.slow_stem, self.fast_stem = _stem(64, 1, SPEED_RATIO), _stem(8, 5, 1)
        self.slow, self.fast, self.laterals = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for stage, slow in zip(_STAGES, _SLOW_INPUTS, strict=True):
            fast = slow // 8
            self.laterals.append(nn.Conv3d(fast, 2 * fast, (5, 1, 1), (SPEED_RATIO, 1, 1), (2, 0, 0), bias=False))
            self.slow.append(_blocks(stage, slow + 2 * fast, stage.width, stage.slow_steps))
            self.fast.append(_blocks(stage, fast, stage.width // 8, 3))

    def forward(self, slow: Tensor, fast: Tensor) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        """From the stems' outputs to both paths' outputs and each slow stage's input."""
        skips = []
        for slow_stage, fast_stage, lateral in zip(self.slow, self.fast, self.laterals, strict=True):
            skips.append(torch.cat([slow, lateral(fast)], 1))
            slow, fast = slow_stage(skips[-1]), fast_stage(fast)
        return slow, fast, skips


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, steps: int, stride: int, dilation: int) -> None:
        super().__init__()
        strides, outputs = (1, stride, stride), 4 * width
        self.residual = nn.Sequential(
            Conv3dNormActivation(inputs, width, (steps, 1, 1)),
            Conv3dNormActivation(width, width, (1, 3, 3), strides, dilation=(1, dilation, dilation)),
            Conv3dNormActivation(width, outputs, 1, activation_layer=None),
        )
        self.shortcut = (
            nn.Identity()
            if inputs == outputs
            else Conv3dNormActivation(inputs, outputs, 1, strides, activation_layer=None)
        )

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.residual(x)
        return residual.add_(self.shortcut(x)).relu_()


def _stem(channels: int, steps: int, time_stride: int) -> nn.Sequential:
    return nn.Sequential(
        Conv3dNormActivation(3, channels, (steps, 7, 7), (time_stride, 2, 2)),
        nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
    )


def _blocks(stage: _Stage, inputs: int, width: int, steps: int) -> nn.Sequential:
    return nn.Sequential(
        _Bottleneck(inputs, width, steps, stage.stride, stage.dilation),
        *(_Bottleneck(4 * width, width, steps, 1, stage.dilation) for _ in range(stage.blocks - 1)),
    )
