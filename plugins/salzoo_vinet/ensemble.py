"""ViNet-E (Girmaji et al., 2025)."""

from collections.abc import Sequence

from torch.nn.functional import interpolate

import salzoo


class ViNetE(salzoo.Ensemble):
    """The mean of ViNet-S's and ViNet-A's raw maps, on ViNet-A's grid."""

    def combine(self, members: Sequence[salzoo.DensityBatch]) -> salzoo.DensityBatch:
        small, action = (member.raw_maps() for member in members)
        enlarged = interpolate(small[:, None], action.shape[1:], mode="bicubic")[:, 0]
        return salzoo.DensityBatch.from_maps(((enlarged + action) / 2).clamp(min=0))  # bicubic overshoots
