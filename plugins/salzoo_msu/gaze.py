"""Reads the mouse positions, and tells a clip's length and shape from them, so that its video need not be here."""

from collections.abc import Mapping
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

import salzoo
from salzoo import FolderFile, Gaze, VideoInfo

FPS = 30.0

_REACH = 5 / 6
"""The share of full HD's width and height that the next smaller usual size, 1600×900, has."""
_FRAMES = msgspec.json.Decoder(list[list[tuple[float, float]]])


def read_gaze(
    spec: salzoo.DatasetSpec, files: Mapping[str, FolderFile], videos: Mapping[str, FolderFile]
) -> dict[str, tuple[VideoInfo, Gaze]]:
    """The description and the gaze of each clip in `files`. A file is fetched and parsed only the first time."""
    cache, size = salzoo.GazeOnDisk(__name__), tuple(spec.options["size"])
    keys = {name: (file.version, size) for name, file in files.items()}
    clips = {name: stored for name in files if (stored := cache.get(keys[name]))}
    unread = [name for name in files if name not in clips]
    salzoo.fetch_all("Downloading gaze", [files[name] for name in unread], spec)
    with salzoo.progress("Reading gaze", len(unread), "files") as advance:
        for name in unread:
            if parsed := _parse(files[name], size, videos.get(name)):
                clips[name] = cache.put(keys[name], *parsed)
            advance(1)
    if unknown := [name for name in unread if name not in clips]:
        raise salzoo.SalzooError(
            f"Cannot place the gaze of {salzoo.some(unknown, 20)}: the points do not show that the picture is"
            f" {size[0]}×{size[1]}, and no video tells its size. Add each video to this copy of {spec.name}, or move"
            " its gaze file out."
        )
    return clips


def _parse(file: FolderFile, size: tuple[int, ...], video: FolderFile | None) -> tuple[VideoInfo, Gaze] | None:
    """None if neither the points nor a video tell the clip's shape."""
    try:
        frames = _FRAMES.decode(file.fetch().read_bytes())
    except msgspec.DecodeError as error:
        raise salzoo.SalzooError(f"{file.name} is not a list of each frame's [row, column] pairs: {error}.") from error
    y, x = np.fromiter(chain.from_iterable(chain.from_iterable(frames)), np.float64).reshape(-1, 2).T
    if shape := _shape_of(x, y, size):
        info = VideoInfo(*shape, len(frames), FPS)
    elif video:
        header = salzoo.probe_header(video)
        if _holds(header.height, header.width, x, y) and not _holds(header.width, header.height, x, y):
            raise salzoo.SalzooError(
                f"{video.name} is {header.width}×{header.height}, and the points of {file.name} fit it only with rows"
                " and columns swapped."
            )
        info = VideoInfo(header.width, header.height, len(frames), FPS)
    else:
        return None
    frame = np.repeat(np.arange(len(frames)), [len(points) for points in frames])
    return info, salzoo.gaze_from_frames(info, frame, x, y, None)


def _shape_of(x: NDArray[np.float64], y: NDArray[np.float64], size: tuple[int, ...]) -> tuple[int, int] | None:
    """The width and height of a clip of the published `size`, lying or upright, if the points show that it is one.

    They must lie within it, and reach so far across and down that no smaller picture of a usual size holds them.
    """
    longer, shorter = size
    for width, height in (longer, shorter), (shorter, longer):
        if _holds(width, height, x, y) and (x > _REACH * width).any() and (y > _REACH * height).any():
            return width, height
    return None


def _holds(width: int, height: int, x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Whether all points lie on the picture. One on the far border counts, so that rounding cannot turn a clip."""
    return bool((x <= width).all() and (y <= height).all())
