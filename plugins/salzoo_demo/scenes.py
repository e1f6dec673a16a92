"""What happens in each clip: which things move where, and when the shot changes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from salzoo import VideoInfo

INFO = VideoInfo(width=320, height=180, n_frames=72, fps=24.0)
SIZE = np.array([INFO.width, INFO.height])
KINDS = ("balloon", "ball", "kite")


@dataclass(frozen=True)
class Shot:
    """A still landscape with things that move across it."""

    seed: int
    frames: range
    kinds: tuple[str, ...]
    paths: NDArray[np.float64]
    """Thing × frame of the clip × (x, y). The first thing moves most."""


def shots(seed: int, cut: int | None) -> list[Shot]:
    """A clip's shots. `cut` is the first frame of the second."""
    if cut is None:
        return [_shot(seed, range(INFO.n_frames))]
    return [_shot(seed, range(cut)), _shot(seed + 101, range(cut, INFO.n_frames))]


def _shot(seed: int, frames: range) -> Shot:
    random = np.random.RandomState(seed)
    kinds = tuple(KINDS[(seed + index) % len(KINDS)] for index in range(2))
    side = random.choice([-1, 1])
    lead = _path(random, (0.5 - 0.27 * side, 0.42), (0.5 + 0.2 * side, 0.62), sway=0.1)
    other = _path(random, (0.5 + 0.3 * side, 0.33), (0.5 + 0.12 * side, 0.24), sway=0.03)
    return Shot(seed, frames, kinds, np.stack([lead, other]))


def _path(
    random: np.random.RandomState, start: tuple[float, float], end: tuple[float, float], sway: float
) -> NDArray[np.float64]:
    """From near `start` to near `end`, both as fractions of the picture, swaying on the way."""
    first, last = np.array([start, end]) + random.uniform(-0.07, 0.07, (2, 2))
    seconds = np.arange(INFO.n_frames)[:, None] / INFO.fps
    waves = np.sin(2 * np.pi * (random.uniform(0.3, 0.6, 2) * seconds + random.uniform(size=2)))
    return np.asarray((np.linspace(first, last, INFO.n_frames) + sway * waves * (0.4, 1.0)) * SIZE)
