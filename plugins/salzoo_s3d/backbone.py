"""Window models on torchvision's S3D."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.models.video import S3D

from salzoo_s3d.sharing import Run, SharingModel, T, in_turn


class S3DModel(SharingModel):
    """S3D, tapped after each of its four stages. A subclass adds the decoder.

    The first two stages are shared between windows. Beyond them, padding reaches nearly every step.
    """

    history = 2  # the stem's stride in time

    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):
            self.features = S3D().features

    @abstractmethod
    def decode(self, stages: Sequence[Tensor]) -> Tensor:
        """Windows × rows × columns from the stages' outputs, each taken before the pool that follows it."""

    def encode(self, frames: Tensor) -> Tensor:
        spatial: Tensor = self.features[0][0](frames[:, :, None])
        return spatial[:, :, 0]

    def early(self, x: T, run: Run[T]) -> Sequence[T]:
        first = run([self.features[0][1], *self.features[1:4]], x)
        return first, run(self.features[4:7], first)

    def late(self, taps: Sequence[Tensor]) -> Tensor:
        third = in_turn(self.features[7:13], taps[-1])
        return self.decode([*taps, third, in_turn(self.features[13:], third)])
