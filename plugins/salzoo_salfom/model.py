"""SalFoM: a video foundation model with a three-branch decoder."""

import re
from collections.abc import Iterable, Iterator, Sequence
from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional

import salzoo
from salzoo_salfom.decoder import Decoder
from salzoo_salfom.encoder import Encoder

_UNUSED = re.compile(r"(encoder\.(head|fc_norm)|transformer_[123]\.norm|conv_t3_3|final_map)\.(weight|bias)")
_RENAMES = {
    r"\.patch_embed\.proj\.": ".patch_embed.",
    r"\.layers\.0\.": ".",
    r"\.fc1\.": ".0.",
    r"^(encoder\..*)\.fc2\.": r"\1.2.",
    r"\.fc2\.": ".3.",
    r"^(encoder\..*)\.attn\.": r"\1.",
}


class SalFoM(salzoo.WindowModel, salzoo.Trainable):
    """`depth` is the number of blocks in the encoder. The checkpoint must have as many."""

    resize = salzoo.Resize((224, 224))
    offsets = range(-15, 1)
    output = "logits"
    parts = MappingProxyType({"decoder": 1e-5, "whole": 1e-5})

    def __init__(self, depth: int = 24) -> None:
        super().__init__()
        with torch.device("meta"):
            self.encoder, self.decoder = Encoder(depth), Decoder()

    def translate(self, checkpoint: salzoo.StateDict) -> salzoo.StateDict:
        places = {name.rpartition(".")[2]: f"decoder.{name}" for name, _ in self.decoder.named_modules()}
        state = {}
        for key, tensor in checkpoint.items():
            if not _UNUSED.fullmatch(key):
                for pattern, replacement in _RENAMES.items():
                    key = re.sub(pattern, replacement, key)
                layer, dot, rest = key.partition(".")
                state[places.get(layer, layer) + dot + rest] = tensor
        for block in [key.removesuffix(".q_bias") for key in state if key.endswith(".q_bias")]:
            query, value = state.pop(f"{block}.q_bias"), state.pop(f"{block}.v_bias")
            state[f"{block}.qkv.bias"] = torch.cat([query, torch.zeros_like(query), value])
        return state

    def forward(self, clips: Tensor) -> Tensor:
        """The logs of the authors' sigmoid maps."""
        return self._decode(self.encoder(clips))

    def trainable_parameters(self, part: str) -> Iterable[nn.Parameter]:
        return (self if part == "whole" else self.decoder).parameters()

    def frozen_features(self, video: salzoo.Video, frames: Sequence[int], part: str) -> Iterator[Tensor]:
        clips = (window.stacked() for window in self.windows(video, frames) for _ in window.places)
        return clips if part == "whole" else (self.encoder(clip[None])[0] for clip in clips)

    def head(self, features: Tensor, video: salzoo.Video, part: str) -> Tensor:
        return self.forward(features) if part == "whole" else self._decode(features)

    def _decode(self, features: Tensor) -> Tensor:
        return functional.logsigmoid(self.decoder(features))
