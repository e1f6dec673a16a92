"""The official annotation: for each frame, a binary image in `fixation/` and a density in `maps/`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import salzoo
from salzoo import Clip, Gaze, SalzooError, VideoInfo

_BATCH = 50
"""Clips to a cache file. A whole set has tens of millions of points, too many to hold twice."""


@dataclass(frozen=True)
class Annotated:
    """A clip, as yet without gaze, and the folder of its annotation."""

    clip: Clip
    folder: Path
    first: str
    """The stem of the images that belong to the clip's first frame."""


def with_annotation(found: Sequence[Annotated], maps: bool) -> list[Clip]:
    """The clips with a point on every set pixel and, if `maps`, with their official densities."""
    gaze: dict[str, Gaze] = {}
    with salzoo.progress("Reading fixation images", len(found), "clips") as advance:
        for start in range(0, len(found), _BATCH):
            gaze |= _cached_batch(found[start : start + _BATCH], advance)
    return [replace(one.clip, gaze=gaze[one.clip.name], empirical_maps=_maps(one) if maps else None) for one in found]


def _cached_batch(batch: Sequence[Annotated], advance: Callable[[int], None]) -> Mapping[str, Gaze]:
    infos = {one.clip.name: one.clip.info for one in batch}
    images = {one.clip.name: _fixation_images(one) for one in batch}
    files = [path for paths in images.values() for path in paths]
    gaze = salzoo.cached_gaze(
        __name__, files, infos, lambda: {name: _read_gaze(info, images[name]) for name, info in infos.items()}
    )
    advance(len(batch))
    return gaze


def _fixation_images(one: Annotated) -> list[Path]:
    folder = one.folder / "fixation"
    if not folder.is_dir():
        raise SalzooError(f"{folder} is missing.")
    images = salzoo.numbered_images(folder)
    if images[0].stem != one.first:
        raise SalzooError(f"{folder} starts at {images[0].stem}, but the clip's first frame is {one.first}.")
    return images


def _maps(one: Annotated) -> Path:
    first = one.folder / "maps" / f"{one.first}.png"
    if not first.exists():
        raise SalzooError(f"{first}, the official density of the clip's first frame, is missing.")
    return first.parent


def _read_gaze(info: VideoInfo, images: Sequence[Path]) -> Gaze:
    with ThreadPoolExecutor() as pool:
        points = list(pool.map(partial(_set_pixels, info), images))
    frame = np.repeat(np.arange(len(points)), [len(some) for some in points])
    x, y = np.concatenate(points).T
    return salzoo.gaze_from_frames(info, frame, x, y, None)


def _set_pixels(info: VideoInfo, path: Path) -> NDArray[np.float64]:
    """The x and y of their centres, in pixels of the video."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            marked = np.asarray(image.convert("L")) > 0
    except OSError as error:
        raise SalzooError(f"{path} is cut off or damaged: {error}") from error
    height, width = marked.shape
    row, column = np.divmod(np.flatnonzero(marked), width)
    return np.stack([(column + 0.5) * (info.width / width), (row + 0.5) * (info.height / height)], axis=1)
