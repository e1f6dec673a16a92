"""Turns a video file or a folder of images into arrays."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError
from salzoo.data.probe import VideoInfo, numbered_images, opened

Frame = NDArray[np.uint8]
"""Height × width × RGB."""


def decode(path: Path, info: VideoInfo, frames: Sequence[int]) -> Generator[Frame]:
    """Those frames, upright, in RGB. `frames` ascends."""
    return _decode(path, info, frames, grey=False)


def decode_grey(path: Path, info: VideoInfo, frames: Sequence[int]) -> Generator[NDArray[Any]]:
    """The same for saliency maps: one channel, at the depth that was stored."""
    return _decode(path, info, frames, grey=True)


def _decode(path: Path, info: VideoInfo, frames: Sequence[int], grey: bool) -> Generator[NDArray[Any]]:
    pictures = _from_images(path, frames, grey) if path.is_dir() else _from_file(path, info, frames, grey)
    for number, picture in zip(frames, pictures, strict=True):
        if picture.shape[:2] != (info.height, info.width):
            raise SalzooError(f"{path}: frame {number} is not {info.width}×{info.height}, as the first is.")
        yield _one_channel(picture, path) if grey and picture.ndim == 3 else picture


def _one_channel(picture: NDArray[Any], path: Path) -> NDArray[Any]:
    sample = picture[::8, ::8].astype(np.int32)
    if (sample.max(2) - sample.min(2)).mean() > 0.02 * np.iinfo(picture.dtype).max:
        raise SalzooError(f"{path} is in colour, as a heat map or an overlay is. Saliency maps must be grey.")
    return picture[..., 1]


def _from_images(folder: Path, frames: Sequence[int], grey: bool) -> Generator[NDArray[Any]]:
    from PIL import Image

    images = numbered_images(folder)
    for number in frames:
        try:
            with Image.open(images[number]) as image:
                as_stored = grey and image.mode in ("L", "I", "I;16", "F")
                picture = np.asarray(image if as_stored else image.convert("RGB"))
        except OSError as error:
            raise SalzooError(f"{images[number]} is cut off or damaged: {error}") from error
        yield picture


def _from_file(path: Path, info: VideoInfo, frames: Sequence[int], grey: bool) -> Generator[NDArray[Any]]:
    """Decodes from the start, since only counting gives frame numbers that no container can shift."""
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()
    with opened(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        decoded = enumerate(container.decode(video=0))
        for wanted in frames:
            frame = next((frame for number, frame in decoded if number == wanted), None)
            if frame is None or frame.is_corrupt:
                raise SalzooError(f"{path} is cut off or damaged: cannot decode frame {wanted} of {info.n_frames}.")
            deep = grey and frame.format.components[0].bits > 8
            picture = converter.reformat(frame, format="rgb48le" if deep else "rgb24").to_ndarray()
            turns = frame.rotation // 90
            yield np.ascontiguousarray(np.rot90(picture, turns)) if turns else picture
