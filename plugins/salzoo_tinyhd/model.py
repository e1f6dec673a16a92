"""TinyHD (Hu et al., WACV 2023)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

import salzoo
from salzoo_tinyhd.decoders import Decoders
from salzoo_tinyhd.encoder import Encoder

_LENGTH = 16
_PREFIXES = {
    "encoder.encoder.": "encoder.",
    "aggregator.aggregate_adapter.": "decoders.blocks.",
    "decoder.decoder.0.": "fusion.",
}


class TinyHD(salzoo.WindowModel):
    """S predicts the last of 16 frames; M, with `multi`, predicts all 16. `reduction` divides the widths."""

    resize = salzoo.Resize((192, 256), "torch-bilinear")
    offsets = range(1 - _LENGTH, 1)

    def __init__(self, multi: bool, reduction: int) -> None:
        super().__init__()
        self._multi = multi
        self._hierarchical_last = multi and reduction == 1
        with torch.device("meta"):
            # With trained weights, rounding in the encoder moves LL much further than in the decoders.
            self.encoder = salzoo.keep_float32(Encoder(multi, reduction))
            self.decoders = Decoders(multi, reduction)
            self.fusion = nn.Linear(6, 1)

    def translate(self, checkpoint: salzoo.StateDict) -> salzoo.StateDict:
        state = {}
        for key, tensor in checkpoint.get("student_model", checkpoint).items():
            for theirs, ours in _PREFIXES.items():
                key = key.replace(theirs, ours)
            state[key] = tensor.flatten(1) if key == "fusion.weight" else tensor
        return state

    def window(self, frame: int, n_frames: int) -> Sequence[int]:
        """M's last block ends with the video, and replaces the maps of the block that it overlaps."""
        if not self._multi:
            return super().window(frame, n_frames)
        last = max(n_frames - _LENGTH, 0)
        start = last if frame >= last else frame - frame % _LENGTH
        return [min(start + step, n_frames - 1) for step in range(_LENGTH)]

    def forward(self, windows: Tensor) -> Tensor:
        features = self.encoder(windows)
        levels = self.decoders.hierarchical(features)
        others = [self.decoders.unet(features), self.decoders.aggregating(features)]
        maps = others + levels if self._hierarchical_last else levels + others
        fused: Tensor = self.fusion.bias
        for logits, weight in zip(maps, self.fusion.weight[0], strict=True):
            fused = fused.addcmul(logits[:, 0].sigmoid(), weight)
        return fused.sigmoid()
