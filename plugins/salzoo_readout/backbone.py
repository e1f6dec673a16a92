"""Appearance features from any timm model that gives feature maps."""

from typing import Any, cast

import timm
import torch
from timm.layers.format import Format, get_channel_dim
from torch import Tensor, nn
from torch.nn import functional

import salzoo

SIZE = (224, 336)
"""Of the input. Patches of 14 and of 16 pixels both tile it."""
GRID = (16, 24)
_STAGES = (-2, -1)


class Backbone(nn.Module):
    """The last two stages of a timm model, on one grid. Its weights are random unless `pretrained`."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        # This also keeps out `hf-hub:` and `local-dir:` sources, which a shared model's record could name.
        if not isinstance(name, str) or not timm.is_model(name):
            raise salzoo.SalzooError(f"'{name}' is not the name of a timm model. timm.list_models() has them.")
        config: Any = timm.get_pretrained_cfg(name)
        size: dict[str, Any] = {"img_size": SIZE} if config and config.fixed_input_size else {}
        self.stages = timm.create_model(name, pretrained, features_only=True, out_indices=_STAGES, **size)
        self.channels: int = sum(cast(Any, self.stages.feature_info).channels())
        self.normalise = salzoo.Normalise(config.mean, config.std) if config else salzoo.Normalise()
        self._channel_axis = get_channel_dim(getattr(self.stages, "output_fmt", Format.NCHW))

    def forward(self, pictures: Tensor) -> Tensor:
        maps = (stage.movedim(self._channel_axis, 1).float() for stage in self.stages(pictures))
        return torch.cat([_standardised(functional.interpolate(m, GRID, mode="bilinear")) for m in maps], 1)


def _standardised(maps: Tensor) -> Tensor:
    """Each channel's contrast within its frame, on a scale that suits any backbone. Faint channels stay faint."""
    centred = maps - maps.mean((2, 3), keepdim=True)
    variance = centred.square().mean((2, 3), keepdim=True)
    return centred * (variance + variance.mean(1, keepdim=True) + 1e-12).rsqrt()
