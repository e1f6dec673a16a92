"""A contact sheet: frames with their gaze drawn on them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from salzoo.core.errors import SalzooError
from salzoo.core.files import atomic
from salzoo.data.dataset import Clip, Dataset
from salzoo.data.video import Video

_COLUMNS, _ROWS = 4, 6
_TILE_WIDTH, _TILE_HEIGHT, _CAPTION, _GAP = 384, 216, 22, 6
_PAPER, _NO_VIDEO, _INK, _DOT = "#16181d", "#4a4f59", "#e8eaed", "#35f28a"
_LAST_FRAME = 300
"""Video is decoded from its start, so frames are taken from each clip's opening."""


def write_contact_sheet(dataset: Dataset, split: str, path: Path) -> None:
    """A PNG of clips from across the split. If none has its video, their gaze is drawn on grey."""
    clips = dataset.split(split)
    clips = tuple(clip for clip in clips if clip.video) or clips
    shown = [clips[index] for index in _spread(len(clips), _ROWS)]
    each = _COLUMNS * max(_ROWS // 2 // len(shown), 1)
    tiles = [tile for clip in shown for tile in _tiles(clip, _spread(min(clip.info.n_frames, _LAST_FRAME), each))]
    width, height = tiles[0].width + _GAP, tiles[0].height + _GAP
    sheet = Image.new("RGB", (_COLUMNS * width + _GAP, -(-len(tiles) // _COLUMNS) * height + _GAP), _PAPER)
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (_GAP + index % _COLUMNS * width, _GAP + index // _COLUMNS * height))
    try:
        with atomic(path) as scratch:
            sheet.save(scratch, "PNG")
    except OSError as error:
        raise SalzooError(f"Cannot write {path}: {error.strerror}.") from error


def _spread(total: int, count: int) -> list[int]:
    """At most `count` evenly spaced numbers below `total`."""
    return sorted({int((index + 0.5) * total / count) for index in range(count)})


def _tiles(clip: Clip, frames: Sequence[int]) -> Iterator[Image.Image]:
    scale = min(_TILE_WIDTH / clip.info.width, _TILE_HEIGHT / clip.info.height)
    size = max(round(clip.info.width * scale), 1), max(round(clip.info.height * scale), 1)
    font = ImageFont.load_default(13)
    for frame, picture in zip(frames, _pictures(clip, frames, size), strict=True):
        tile = Image.new("RGB", (_TILE_WIDTH, _TILE_HEIGHT + _CAPTION), _PAPER)
        tile.paste(picture)
        draw = ImageDraw.Draw(tile)
        if clip.gaze is not None:
            gaze = clip.gaze.on([frame])
            for x, y in (np.stack([gaze.x, gaze.y], axis=1) * scale).tolist():
                draw.circle((x, y), 3, _DOT, "black")
        draw.text((0, _TILE_HEIGHT + 3), f"{clip.name}, frame {frame}", _INK, font)
        yield tile


def _pictures(clip: Clip, frames: Sequence[int], size: tuple[int, int]) -> list[Image.Image]:
    if clip.video is None:
        return [Image.new("RGB", size, _NO_VIDEO)] * len(frames)
    with Video.open(clip.video) as video:
        return [Image.fromarray(picture).resize(size) for picture in video.read(frames)]
