"""TMFI-Net: Video Swin-S with gated multi-scale decoding."""

import torch
from torch import Tensor

import salzoo
from salzoo_tmfi.backbone import WIDTHS, Backbone
from salzoo_tmfi.decoder import Decoder


class TmfiNet(salzoo.WindowModel):
    """Predicts the last of 32 frames."""

    resize = salzoo.Resize((224, 384))
    offsets = range(-31, 1)

    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):
            self.backbone, self.decoder = Backbone(), Decoder()

    def translate(self, checkpoint: salzoo.StateDict) -> salzoo.StateDict:
        renames = {
            ".patch_embed.proj.": ".patch_embed.",
            ".fc1.": ".0.",
            ".fc2.": ".3.",
            ".convout.0.": ".fuse.",
        }
        for level in range(len(WIDTHS)):
            renames |= {
                f".layers.{level}.blocks.": f".stages.{level}.",
                f".layers.{level}.downsample.": f".merges.{level}.",
                f".conv{level + 1}.": f".laterals.{level}.",
                f".convs{level + 1}.": f".heads.{level}.smooth.",
                f".gate{level + 1}.": f".heads.{level}.",
                f".convtsp{level + 1}.": f".heads.{level}.layers.",
            }
        state = {}
        for key, tensor in checkpoint.items():
            for published, own in renames.items():
                key = key.replace(published, own)
            state[key] = tensor
        return state

    def forward(self, clips: Tensor) -> Tensor:
        maps: Tensor = self.decoder(self.backbone(clips))
        return maps
