"""UNISAL (Droste et al., ECCV 2020)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.mobilenetv2 import InvertedResidual, MobileNetV2

import salzoo
from salzoo_unisal.checkpoint import translate
from salzoo_unisal.layers import ConvGRU, Priors, Smoothing, conv_norm_relu6, skip_connection

_STREAMS = {"DHF1K": 5, "Hollywood": 4, "UCFSports": 4}
_FIXED_SIZES = {"Hollywood": (224, 416), "UCFSports": (256, 384)}
_CHANNELS = 256
_LEVELS = ((1, _CHANNELS), (2, 160), (4, 64))
"""Of each level of features: its size relative to the coarsest, and its channels."""


def input_size(domain: str, height: int, width: int) -> tuple[int, int]:
    """The size that the domain was trained at, or else the grid of 32-pixel cells nearest in aspect."""
    if domain in _FIXED_SIZES:
        return _FIXED_SIZES[domain]
    if domain == "DHF1K" and (height, width) == (360, 640):
        return 224, 384

    def likeness(grid: tuple[int, int]) -> float:
        aspects = grid[0] / grid[1], height / width
        return min(aspects) / max(aspects)

    grids = [(a, b) for a, b in itertools.product(range(7, 14), repeat=2) if 100 <= a * b <= 120]
    rows, columns = max(grids, key=likeness)
    return 32 * rows, 32 * columns


class Unisal(salzoo.StreamModel):
    """The network with the norms, priors and head of one `domain`. SALICON's has no GRU."""

    output = "logits"
    batch_size = 4

    def __init__(self, domain: str) -> None:
        super().__init__()
        self._domain, self._recurrent = domain, domain in _STREAMS
        with torch.device("meta"):
            self.backbone = MobileNetV2().features
            # The skips leave these two blocks at full size; `encode` then takes every second pixel.
            self.backbone[7] = InvertedResidual(32, 64, 1, 6)
            self.backbone[14] = InvertedResidual(96, 160, 1, 6)
            # A trained MobileNetV2 is sensitive to rounding, in its early blocks most of all.
            salzoo.keep_float32(self.backbone)
            self.priors = Priors(16)
            self.post_cnn = InvertedResidual(1280 + 16, _CHANNELS, 1, 1)
            if self._recurrent:
                self.streams = _STREAMS[domain]
                self.rnn = ConvGRU(_CHANNELS)
                self.post_rnn = conv_norm_relu6(_CHANNELS, _CHANNELS)
            self.upsample = nn.Upsample(scale_factor=2, mode="bilinear")
            self.skip_2x, self.skip_4x = skip_connection(160, 128), skip_connection(64, 64)
            self.upsampling_2 = InvertedResidual(_CHANNELS + 128, 128, 1, 2)
            self.post_upsampling_2 = InvertedResidual(128 + 64, 64, 1, 2)
            self.adaptation = nn.Conv2d(64, 1, 1)
            self.smoothing = Smoothing(41, scale=8)

    def translate(self, checkpoint: salzoo.StateDict) -> salzoo.StateDict:
        return translate(checkpoint, self._domain, self._recurrent)

    def resize_for(self, video: salzoo.Video) -> salzoo.Resize:
        return salzoo.Resize(input_size(self._domain, video.height, video.width), "pillow-lanczos")

    def predict_density(self, video: salzoo.Video, frames: Sequence[int]) -> Iterator[salzoo.DensityBatch]:
        if self._recurrent:
            return super().predict_density(video, frames)

        def decode(features: list[Tensor]) -> salzoo.DensityBatch:
            return self.densities(self(torch.stack(features)), video)

        return self.batched(decode, self.encoded(video, frames), self.batch_size)

    def encode(self, frames: Tensor) -> Tensor:
        x, skips = frames, []
        for index, block in enumerate(self.backbone):
            x = block(x)
            if index in (7, 14):
                skips.append(x)
                x = x[..., ::2, ::2]
        return _packed([self.post_cnn(self.priors(x)), *reversed(skips)])

    def step(self, features: Tensor, state: Any) -> tuple[Tensor, Any]:
        x = features[..., :_CHANNELS].movedim(-1, 1)
        state = self.rnn(x, state)
        return torch.cat([(x + self.post_rnn(state)).movedim(1, -1), features[..., _CHANNELS:]], -1), state

    def forward(self, features: Tensor) -> Tensor:
        x, middle, fine = _unpacked(features)
        x = self.upsampling_2(torch.cat([self.upsample(x), self.skip_2x(middle)], 1))
        x = self.post_upsampling_2(torch.cat([self.upsample(x), self.skip_4x(fine)], 1))
        logits: Tensor = self.smoothing(self.adaptation(x))
        return logits[:, 0]


def _packed(levels: Sequence[Tensor]) -> Tensor:
    """All of `_LEVELS` in one tensor: frames × the coarsest level's rows × its columns × values."""
    frames, _, rows, columns = levels[0].shape
    return torch.cat([level.movedim(1, -1).reshape(frames, rows, columns, -1) for level in levels], -1)


def _unpacked(features: Tensor) -> list[Tensor]:
    frames, rows, columns, _ = features.shape
    parts = features.split([scale**2 * channels for scale, channels in _LEVELS], -1)
    return [
        part.reshape(frames, scale * rows, scale * columns, channels).movedim(-1, 1)
        for part, (scale, channels) in zip(parts, _LEVELS, strict=True)
    ]
