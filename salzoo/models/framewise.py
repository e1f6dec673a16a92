"""What window and stream models share: preprocessing, work done once a frame, and batching."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from salzoo.core.errors import SalzooError
from salzoo.data.video import Video
from salzoo.models.predictor import DensityBatch, Predictor
from salzoo.models.preprocess import Normalise, Resize

T = TypeVar("T")
R = TypeVar("R")

_GPU_BATCH_FACTOR = 16


class FramewiseModel(Predictor):
    """The base of `WindowModel` and `StreamModel`."""

    resize: Resize | None = None
    normalise: Normalise = Normalise()
    output: Literal["map", "logits"] = "map"
    """Whether `forward` gives non-negative maps, or log densities that need not be normalised."""
    batch_size: int = 1
    """Inputs to `forward` at a time on a CPU. A GPU starts at 16 times that, and halves it until it fits."""
    encode_batch_size: int = 4
    """The same for `encode`."""

    def resize_for(self, video: Video) -> Resize | None:
        """Override this if the input size depends on the video."""
        return self.resize

    def encode(self, frames: Tensor) -> Tensor:
        """Work that depends on one frame alone, on frames × 3 × height × width. It is done once a frame."""
        return frames

    def finish(self, outputs: Tensor, video: Video) -> Tensor:
        """Any last step, in float32, that needs the video's size or centre bias."""
        return outputs

    def encoded(self, video: Video, frames: Iterable[int]) -> Iterator[Tensor]:
        """`encode` of each of those frames, once, in ascending order."""

        def encode(pictures: list[NDArray[Any]]) -> Tensor:
            return self.encode(self.normalise(pictures, self.device))

        pictures = video.read(frames, self.resize_for(video))
        return itertools.chain.from_iterable(self.batched(encode, pictures, self.encode_batch_size))

    def batched(self, function: Callable[[list[T]], R], items: Iterable[T], size: int) -> Iterator[R]:
        """`function` of each batch of items. It must be safe to call again if memory runs out."""
        if self.device.type != "cpu":
            size *= _GPU_BATCH_FACTOR
        source, pending = iter(items), list[T]()
        while pending := pending + list(itertools.islice(source, max(size - len(pending), 0))):
            try:
                result = function(pending[:size])
            except torch.OutOfMemoryError:
                size = min(size, len(pending)) // 2
                if not size:
                    raise SalzooError(f"One input does not fit in the memory of {self.device}.") from None
                continue
            del pending[:size]
            yield result

    def densities(self, outputs: Tensor, video: Video) -> DensityBatch:
        """Finish and normalise frames × rows × columns of network output."""
        with torch.autocast(self.device.type, enabled=False):
            finished = self.finish(outputs.float(), video)
            return (DensityBatch.from_maps if self.output == "map" else DensityBatch.from_logits)(finished)
