"""TASED-Net's rule for the start of a video, which ViNet and HD2S took over."""

from collections.abc import Sequence

import salzoo


class ReversedStart(salzoo.WindowModel):
    """A frame with too short a past is predicted from its future, played backwards."""

    def window(self, frame: int, n_frames: int) -> Sequence[int]:
        direction = 1 if frame + self.offsets[0] >= 0 else -1
        numbers = (frame + direction * offset for offset in self.offsets)
        return [number if number < n_frames else self.stand_in(number, n_frames) for number in numbers]

    def stand_in(self, number: int, n_frames: int) -> int:
        """The frame that takes the place of one beyond the end of a short video."""
        return n_frames - 1
