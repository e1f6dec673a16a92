"""TMFI-Net's decoder: a top-down sum of the four stages, a gated map from each, and their fusion."""

import torch
from torch import Tensor, nn

from salzoo_tmfi.backbone import WIDTHS

_WIDTH = 192


class Head(nn.Module):
    """From one level of the pyramid, 0 being the finest, to a full-size sigmoid map."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self.smooth = _conv(_WIDTH, _WIDTH) if level < len(WIDTHS) - 1 else nn.Identity()
        self.gate = _conv(_WIDTH, _WIDTH, bias=True)
        self.layers = nn.Sequential()
        for before in (_WIDTH, _WIDTH // 2, _WIDTH // 4):
            self.layers.extend([_conv(before, before // 2, steps=2), nn.ReLU(), _up(2)])
        if level == 0:
            del self.layers[-1]
        self.layers.append(_conv(_WIDTH // 8, 1))
        if level > 1:
            self.layers.append(_up(2 ** (level - 1)))

    def forward(self, features: Tensor) -> Tensor:
        features = self.smooth(features)
        logits: Tensor = self.layers(features.addcmul(features, self.gate(features).sigmoid()))
        return logits.sigmoid()


class Decoder(nn.Module):
    """From the backbone's four taps to one sigmoid map for each clip."""

    def __init__(self) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv3d(width, _WIDTH, (2, 1, 1), stride=(2, 1, 1)) for width in WIDTHS)
        self.up2, self.up4, self.up8 = _up(2), _up(4), _up(8)
        self.heads = nn.ModuleList(map(Head, range(len(WIDTHS))))
        self.fuse = _conv(len(WIDTHS), 1, bias=True)

    def forward(self, taps: list[Tensor]) -> Tensor:
        first, second, third, top = (lateral(tap) for lateral, tap in zip(self.laterals, taps, strict=True))
        third = self.up2(top) + third
        second = self.up2(third) + second + self.up4(top)
        first = self.up2(second) + first + self.up8(top)
        maps = [head(level) for head, level in zip(self.heads, (first, second, third, top), strict=True)]
        logits: Tensor = self.fuse(torch.cat(maps, 1))
        return logits.sigmoid()[:, 0, 0]


def _conv(before: int, after: int, steps: int = 1, bias: bool = False) -> nn.Conv3d:
    return nn.Conv3d(before, after, (steps, 3, 3), (steps, 1, 1), (0, 1, 1), bias=bias)


def _up(factor: int) -> nn.Upsample:
    return nn.Upsample(scale_factor=(1, factor, factor), mode="trilinear")
