"""Draws densities and gaze over a picture, in labelled panels side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from salzoo.core.table import printable
from salzoo.data.decode import Frame
from salzoo.data.gaze import Gaze
from salzoo.data.probe import VideoInfo
from salzoo.data.video import Grid

TOP_BITS = 6
"""Colour runs from the uniform density to this many bits above it, on every frame and for every model."""
COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_INFERNO)[..., ::-1].copy()

_LARGEST = 3840, 2160
_PICTURE_SHARE, _COLOUR_SHARE = 0.5, 0.8
_DOT, _SUBPIXEL_BITS = (90, 240, 255), 4


@dataclass(frozen=True)
class _Patch:
    """Something that is the same on every frame, ready to be blended in."""

    place: tuple[slice, slice]
    colour: NDArray[np.uint16]
    clear: NDArray[np.uint16]


class Canvas:
    """One panel for each label. A panel has the video's size, unless `longest` or the size of 4K forbids it."""

    def __init__(
        self, info: VideoInfo, labels: Sequence[str], longest: int | None = None, columns: int | None = None
    ) -> None:
        self._info = info
        self._columns = columns or (len(labels) if len(labels) < 4 else math.ceil(len(labels) ** 0.5))
        rows = -(-len(labels) // self._columns)
        scale = min(1, (longest or math.inf) / max(info.width, info.height))
        if len(labels) > 1:
            scale = min(scale, _LARGEST[0] / (self._columns * info.width), _LARGEST[1] / (rows * info.height))
        self._size = max(round(info.width * scale), 1), max(round(info.height * scale), 1)
        self._cell = tuple(side + side % 2 for side in self._size)  # browsers play only even sizes
        self.width, self.height = self._columns * self._cell[0], rows * self._cell[1]
        self._unit = max(round(math.sqrt(self._size[0] * self._size[1]) / 32), 12)
        self._patches = [self._patch(index, self._label(label), top=True) for index, label in enumerate(labels)]
        if (key := self._key()).width < self._size[0] and 4 * key.height < self._size[1]:
            self._patches.append(self._patch(len(labels) - 1, key, top=False))

    def fit(self, picture: Frame) -> Frame:
        """A frame of the video at a panel's size."""
        while picture.shape[1] >= 2 * self._size[0] and picture.shape[0] >= 2 * self._size[1]:
            picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5))  # halving averages, and is fast
        return picture if picture.shape[1::-1] == self._size else np.asarray(cv2.resize(picture, self._size))

    def draw(self, picture: Frame, log_densities: Sequence[Grid | None], gaze: Gaze | None = None) -> Frame:
        """From a fitted picture and the gaze on it. A panel without a density shows the picture undimmed."""
        canvas = np.zeros((self.height, self.width, 3), np.uint8)
        width, height = self._size
        for index, log_density in enumerate(log_densities):
            panel = picture.copy() if log_density is None else self._coloured(picture, log_density)
            if gaze:
                self._dots(panel, gaze)
            top, left = self._corner(index)
            if self._cell != self._size:
                panel = np.pad(panel, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            canvas[top : top + self._cell[1], left : left + self._cell[0]] = panel
            if left:
                canvas[top : top + self._cell[1], left : left + 2] = 0
            if top:
                canvas[top : top + 2, left : left + self._cell[0]] = 0
        for patch in self._patches:
            canvas[patch.place] = (canvas[patch.place] * patch.clear + patch.colour) // 255
        return canvas

    def _coloured(self, picture: Frame, log_density: Grid) -> Frame:
        bits = (log_density + math.log(log_density.size)) / math.log(2)
        levels = np.rint(bits * (255 / TOP_BITS)).clip(0, 255).astype(np.uint8)
        colours = cv2.applyColorMap(cv2.resize(levels, self._size), COLOURS)
        return np.asarray(cv2.addWeighted(picture, _PICTURE_SHARE, colours, _COLOUR_SHARE, 0))

    def _dots(self, panel: Frame, gaze: Gaze) -> None:
        fine = 1 << _SUBPIXEL_BITS
        scale = np.divide(self._size, (self._info.width, self._info.height))
        centres = np.rint((np.stack([gaze.x, gaze.y], axis=1) * scale - 0.5) * fine).astype(int).tolist()
        radius = max(math.sqrt(self._size[0] * self._size[1]) / 170, 1.2)
        for size, colour in ((radius * 1.3 + 0.6, (0, 0, 0)), (radius, _DOT)):
            for centre in centres:
                cv2.circle(panel, centre, round(size * fine), colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _corner(self, index: int) -> tuple[int, int]:
        row, column = divmod(index, self._columns)
        return row * self._cell[1], column * self._cell[0]

    def _patch(self, index: int, image: Image.Image, top: bool) -> _Patch:
        """In a panel's top left or bottom right corner."""
        pixels = np.asarray(image, np.uint16)[: self._cell[1], : self._cell[0]]
        (rows, columns), (y, x) = pixels.shape[:2], self._corner(index)
        if not top:
            y, x = y + self._cell[1] - rows, x + self._cell[0] - columns
        alpha = pixels[..., 3:]
        return _Patch((slice(y, y + rows), slice(x, x + columns)), pixels[..., :3] * alpha, 255 - alpha)

    def _label(self, text: str) -> Image.Image:
        font, margin = _font(self._unit), self._unit // 2
        shown = text = printable(text)[:200]
        while text and font.getlength(shown) + 2 * margin > self._size[0]:
            text = text[:-1]
            shown = f"{text}…"
        image = _plate(round(font.getlength(shown)) + 2 * margin, round(self._unit * 1.6))
        ImageDraw.Draw(image).text((margin, image.height / 2), shown, "white", font, "lm")
        return image

    def _key(self) -> Image.Image:
        unit = round(self._unit * 0.85)
        font, margin, ends = _font(unit), unit // 2, ("1", f"{2**TOP_BITS} × uniform")
        low, high = (round(font.getlength(text)) + 2 * margin for text in ends)
        bar = Image.fromarray(COLOURS.swapaxes(0, 1)).resize((4 * unit, unit * 2 // 3))
        image = _plate(low + bar.width + high, round(unit * 1.6))
        image.paste(bar, (low, (image.height - bar.height) // 2))
        for left, text in zip((0, low + bar.width), ends, strict=True):
            ImageDraw.Draw(image).text((left + margin, image.height / 2), text, "white", font, "lm")
        return image


def _plate(width: int, height: int) -> Image.Image:
    return Image.new("RGBA", (width, height), (0, 0, 0, 165))


def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", size)
