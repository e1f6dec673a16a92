"""Draws the shots and encodes them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from salzoo_demo.scenes import INFO, Shot

_SCALE = 2
"""Pictures are drawn this many times too large, for smooth edges and smooth motion."""
_WIDTH, _HEIGHT = INFO.width * _SCALE, INFO.height * _SCALE
_SPRITE_SIDE = 36 * _SCALE
_PALETTES = (  # zenith, horizon, nearest hill
    ((92, 156, 214), (214, 232, 238), (58, 112, 72)),
    ((96, 112, 172), (248, 204, 164), (74, 72, 100)),
    ((110, 172, 196), (244, 232, 200), (150, 118, 70)),
    ((124, 156, 200), (232, 234, 240), (52, 96, 112)),
)
_COLOURS = ("#e2372c", "#f59f00", "#d6336c", "#7038d8", "#f76707")
_CREAM, _BROWN = "#fff6e0", "#4a3220"


def write_clip(path: Path, shots: Sequence[Shot]) -> None:
    """As H.264, on one thread, so that the file does not depend on the number of cores."""
    with av.open(path, "w") as container:
        options = {"crf": "18", "preset": "superfast", "threads": "1"}
        stream = container.add_stream("libx264", round(INFO.fps), options, width=INFO.width, height=INFO.height)
        for shot in shots:
            for picture in _pictures(shot):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())


def _pictures(shot: Shot) -> Iterator[Image.Image]:
    landscape = _landscape(shot.seed)
    sprites = [_sprite(kind, _COLOURS[(shot.seed + 2 * i) % len(_COLOURS)]) for i, kind in enumerate(shot.kinds)]
    corners = np.rint(shot.paths * _SCALE - _SPRITE_SIDE / 2).astype(int)
    for frame in shot.frames:
        picture = landscape.copy()
        for sprite, (left, top) in zip(sprites, corners[:, frame].tolist(), strict=True):
            picture.paste(sprite, (left, top), sprite)
        yield picture.reduce(_SCALE)


def _landscape(seed: int) -> Image.Image:
    random = np.random.RandomState(seed)
    zenith, horizon, hill = np.array(_PALETTES[seed % len(_PALETTES)])
    sky = np.linspace(zenith, horizon, 16).astype(np.uint8)[:, None]
    picture = Image.fromarray(sky).resize((_WIDTH, _HEIGHT), Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(picture, "RGBA")
    for x, y in random.uniform((0, 0.08 * _HEIGHT), (_WIDTH, 0.4 * _HEIGHT), (4, 2)):
        for dx, dy in random.normal(0, (22, 4), (5, 2)):
            draw.ellipse((x + dx - 34, y + dy - 10, x + dx + 34, y + dy + 10), (255, 255, 255, 36))
    columns = np.linspace(0, _WIDTH, 81)
    for level, nearness in ((0.6, 0.35), (0.72, 0.65), (0.86, 1.0)):
        waves = sum(np.sin(columns * n / 130 + random.uniform(0, 7)) / n**1.3 for n in (1, 2, 5))
        ridge = np.stack([columns, _HEIGHT * (level + 0.045 * waves)], axis=1)
        colour = tuple(np.rint(horizon + nearness * (hill - horizon)).astype(int).tolist())
        draw.polygon([*ridge.ravel().tolist(), _WIDTH, _HEIGHT, 0, _HEIGHT], colour)
        for x, y in ridge[random.choice(len(ridge), 7)]:
            size = nearness * random.uniform(18, 30)
            draw.polygon([(x, y - size), (x + size / 3, y + 5), (x - size / 3, y + 5)], colour)
    return picture


def _sprite(kind: str, colour: str) -> Image.Image:
    sprite = Image.new("RGBA", (200, 200))
    draw = ImageDraw.Draw(sprite)
    if kind == "balloon":
        draw.line([(66, 130), (90, 180), (110, 180), (134, 130)], _BROWN, 4)
        draw.rectangle((86, 172, 114, 196), _BROWN)
        for half, fill in ((74, colour), (50, _CREAM), (22, colour)):
            draw.ellipse((100 - half, 4, 100 + half, 156), fill)
    elif kind == "ball":
        for index, fill in enumerate((colour, _CREAM, "#1c5fc4", _CREAM, colour, _CREAM)):
            draw.pieslice((32, 32, 168, 168), 60 * index + 15, 60 * index + 75, fill)
        draw.ellipse((32, 32, 168, 168), outline=_BROWN, width=4)
    else:
        tips = [(112, 2), (174, 80), (88, 170), (36, 62)]
        draw.line([tips[2], (72, 184), (50, 180), (30, 196)], _BROWN, 5)
        for index, fill in enumerate((colour, _CREAM) * 2):
            draw.polygon([(104, 72), tips[index - 1], tips[index]], fill, _BROWN, 2)
    return sprite.resize((_SPRITE_SIDE, _SPRITE_SIDE), Image.Resampling.LANCZOS)
