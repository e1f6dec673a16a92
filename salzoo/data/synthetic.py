"""A fixed built-in clip, for checks that must need no download."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from salzoo.data.decode import Frame


def target_path(n_frames: int, height: int, width: int) -> NDArray[np.float64]:
    """The target's x and y on each frame: from the upper left to the lower right."""
    return np.linspace((0.2 * width, 0.35 * height), (0.8 * width, 0.65 * height), n_frames)


def moving_target(n_frames: int = 48, height: int = 180, width: int = 320, seed: int = 0) -> Frame:
    """A ringed red disc that crosses a still background with the spectrum of a photograph."""
    clip = np.repeat(_background(height, width, seed)[None], n_frames, axis=0)
    rows, columns = np.ogrid[:height, :width]
    radius = min(height, width) / 11
    for picture, (x, y) in zip(clip, target_path(n_frames, height, width), strict=True):
        distance = np.hypot(columns - x, rows - y) / radius
        for reach, colour in ((1.0, (230, 30, 20)), (0.6, (255, 240, 220)), (0.3, (20, 10, 10))):
            picture[distance < reach] = colour
    return clip


def _background(height: int, width: int, seed: int) -> Frame:
    random = np.random.RandomState(seed)
    total = np.full((height, width, 3), (105.0, 120.0, 110.0))
    for cells in (3, 6, 12, 24, 48, 96):
        noise = random.normal(size=(cells, cells, 1)) + 0.3 * random.normal(size=(cells, cells, 3))
        octave = Image.fromarray((128 + 30 * noise).clip(0, 255).astype(np.uint8))
        total += (np.asarray(octave.resize((width, height), Image.Resampling.BICUBIC)) - 128.0) * cells**-0.4
    return total.clip(0, 255).astype(np.uint8)
