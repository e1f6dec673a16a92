"""A causal model that trains on a laptop: appearance, motion and the centre bias under a small head."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional

import salzoo
from salzoo_readout import motion
from salzoo_readout.backbone import GRID, SIZE, Backbone
from salzoo_readout.head import ZOOM, Head


class Readout(salzoo.WindowModel, salzoo.Trainable):
    """`backbone` is a timm name. Without `pretrained` its weights are random, and nothing is downloaded."""

    resize = salzoo.Resize(SIZE, "opencv-area")
    offsets = (-16, -6, -2, 0)
    output = "logits"
    parts = MappingProxyType({"readout": 1e-3})

    def __init__(self, backbone: str = "vit_small_patch14_dinov2.lvd142m", pretrained: bool = True) -> None:
        super().__init__()
        self._name, self._pretrained, self._untrained = backbone, pretrained, False
        self.backbone = Backbone(backbone, pretrained=False)
        self.readout = salzoo.keep_float32(Head(self.backbone.channels, motion.CHANNELS * (len(self.offsets) - 1)))

    def load_weights(self, files: Mapping[str, Path]) -> None:
        """The start of training. A fine-tuned copy is loaded from its state dict, and never comes here."""
        self._untrained = True
        if self._pretrained:
            self.backbone = Backbone(self._name, pretrained=True)

    def predict_density(self, video: salzoo.Video, frames: Sequence[int]) -> Iterator[salzoo.DensityBatch]:
        if self._untrained:
            raise salzoo.SalzooError(
                "it comes untrained. Run `salzoo finetune readout DATASET --name TAG`, and then use readout:TAG"
            )
        features = self.frozen_features(video, frames, "readout")
        return (salzoo.DensityBatch.from_logits(self.head(one[None], video, "readout")) for one in features)

    def encoded(self, video: salzoo.Video, frames: Iterable[int]) -> Iterator[Tensor]:
        """Plain pictures, as only the last of a window goes through the backbone."""
        return map(torch.tensor, video.read(frames, self.resize))

    def trainable_parameters(self, part: str) -> Iterable[nn.Parameter]:
        return self.readout.parameters()

    def frozen_features(self, video: salzoo.Video, frames: Sequence[int], part: str) -> Iterator[Tensor]:
        return map(self._features, self.windows(video, frames))

    def head(self, features: Tensor, video: salzoo.Video, part: str) -> Tensor:
        if video.centerbias is None:
            raise salzoo.SalzooError("it needs a centre bias, and the video has none")
        appearance, moving = features.tensor_split([self.backbone.channels], 1)
        centerbias = torch.tensor(video.centerbias, dtype=torch.float32, device=self.device)
        with torch.autocast(self.device.type, enabled=False):
            logits: Tensor = self.readout(appearance, functional.pixel_shuffle(moving, ZOOM), centerbias)
        return logits

    def _features(self, window: salzoo.Window) -> Tensor:
        """The finer motion maps are folded into channels, so that one tensor holds everything."""
        *earlier, picture = (frame.numpy() for frame in window.features)
        appearance = self.backbone(self.backbone.normalise([picture], self.device))[0]
        moving = torch.from_numpy(motion.motion_features(picture, earlier, (GRID[0] * ZOOM, GRID[1] * ZOOM)))
        return torch.cat([appearance, functional.pixel_unshuffle(moving, ZOOM).to(self.device)])
