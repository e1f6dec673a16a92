"""Models that predict a frame from a window of frames."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from salzoo.data.video import Video
from salzoo.models.framewise import FramewiseModel
from salzoo.models.predictor import DensityBatch


@dataclass(frozen=True)
class Window:
    """The input for one or more frames wanted."""

    frames: tuple[int, ...]
    """Which pictures it holds. Equal numbers mean equal pictures."""
    features: tuple[Tensor, ...]
    """`encode` of each."""
    places: tuple[int | None, ...]
    """Where in the window each frame that it predicts lies; None if that frame is not in it."""

    def stacked(self) -> Tensor:
        """Channels × time × height × width, channels last in memory."""
        return torch.stack([feature.movedim(0, -1) for feature in self.features]).movedim(-1, 0)


class WindowModel(FramewiseModel):
    """Set `resize` and `offsets`, and write `forward`.

    `forward` takes windows × channels × time × height × width. It returns windows × rows × columns, or, if it
    predicts every frame of a window, windows × time × rows × columns. An axis of length 1 there is ignored.
    """

    offsets: Sequence[int] = (0,)
    """The window's frames, relative to the one predicted."""

    def window(self, frame: int, n_frames: int) -> Sequence[int]:
        """The frames that predict `frame`. By default the first and last frame stand in beyond the ends."""
        return [min(max(frame + offset, 0), n_frames - 1) for offset in self.offsets]

    def predict_density(self, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
        return (self.densities(outputs, video) for outputs in self.outputs(self.windows(video, frames)))

    def outputs(self, windows: Iterator[Window]) -> Iterator[Tensor]:
        """Batches of frames × rows × columns from one video's windows: a map for each of their `places`.

        Override this to share work between windows.
        """
        return self.batched(self._forward_windows, windows, self.batch_size)

    def windows(self, video: Video, frames: Sequence[int]) -> Iterator[Window]:
        """The windows behind `frames`. Neighbours that have the same window share it."""
        last_use = {number: index for index, (window, _) in enumerate(self._plan(video, frames)) for number in window}
        encoded = zip(sorted(last_use), self.encoded(video, last_use), strict=True)
        return _assemble(self._plan(video, frames), encoded, last_use)

    def _plan(self, video: Video, frames: Sequence[int]) -> Iterator[tuple[tuple[int, ...], tuple[int | None, ...]]]:
        for window, group in itertools.groupby(frames, lambda frame: tuple(self.window(frame, video.n_frames))):
            places = tuple(window.index(frame) if frame in window else None for frame in group)
            yield (0,) * len(window) if video.still else window, places

    def _forward_windows(self, windows: list[Window]) -> Tensor:
        inputs = [window.stacked().movedim(0, -1) for window in windows]
        batch = inputs[0][None] if len(inputs) == 1 else torch.stack(inputs)
        maps = []
        for window, output in zip(windows, self(batch.movedim(-1, 1)), strict=True):
            steps = output.reshape(-1, *output.shape[-2:])
            if len(steps) not in (1, len(window.frames)):
                raise ValueError(f"forward gave {len(steps)} maps for a window of {len(window.frames)} frames")
            maps += [steps[0 if len(steps) == 1 else place] for place in window.places]
        return torch.stack(maps)


def _assemble(
    plan: Iterable[tuple[tuple[int, ...], tuple[int | None, ...]]],
    encoded: Iterator[tuple[int, Tensor]],
    last_use: dict[int, int],
) -> Iterator[Window]:
    held: dict[int, Tensor] = {}
    for index, (frames, places) in enumerate(plan):
        while max(frames) not in held:
            number, feature = next(encoded)
            held[number] = feature
        yield Window(frames, tuple(held[number] for number in frames), places)
        held = {number: feature for number, feature in held.items() if last_use[number] > index}
