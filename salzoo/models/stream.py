"""Recurrent models, which carry a state from frame to frame."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from salzoo.data.video import Video
from salzoo.models.framewise import FramewiseModel
from salzoo.models.predictor import DensityBatch


class StreamModel(FramewiseModel):
    """Set `resize`, and write `encode`, `step` and `forward`.

    Every frame up to the last one wanted passes through `encode` and `step`. Only the frames wanted reach
    `forward`, which takes a batch of `step`'s outputs and returns frames × rows × columns.
    """

    streams: int = 1
    """Frame t belongs to stream t mod `streams`, and each stream has its own state."""

    @abstractmethod
    def step(self, features: Tensor, state: Any) -> tuple[Tensor, Any]:
        """From one frame's `encode`, as a batch of one, to its output and the next state. The first is None."""

    def predict_density(self, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
        def decode(outputs: list[Tensor]) -> DensityBatch:
            maps = self(torch.cat(outputs))
            return self.densities(maps.reshape(len(outputs), *maps.shape[-2:]), video)

        last = {frame % self.streams: frame for frame in frames}
        needed = sorted(n for stream, end in last.items() for n in range(stream, end + 1, self.streams))
        encoded = self.encoded(video, needed[:1] if video.still else needed)
        features = itertools.cycle(encoded) if video.still else encoded
        return self.batched(decode, self._steps(needed, features, set(frames)), self.batch_size)

    def _steps(self, needed: list[int], features: Iterator[Tensor], wanted: set[int]) -> Iterator[Tensor]:
        states: list[Any] = [None] * self.streams
        for frame in needed:
            output, states[frame % self.streams] = self.step(next(features)[None], states[frame % self.streams])
            if frame in wanted:
                yield output
