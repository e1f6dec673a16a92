"""Turns a video file or a folder of images into RGB frames."""

from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError
from salzoo.data.probe import VideoInfo, numbered_images, opened

Frame = NDArray[np.uint8]
"""Height × width × RGB."""


def decode(path: Path, info: VideoInfo, frames: Sequence[int]) -> Generator[Frame]:
    """Those frames, upright. `frames` ascends."""
    pictures = _from_images(path, frames) if path.is_dir() else _from_file(path, info, frames)
    for number, picture in zip(frames, pictures, strict=True):
        if picture.shape[:2] != (info.height, info.width):
            raise SalzooError(f"{path}: frame {number} is not {info.width}×{info.height}, as the first is.")
        yield picture


def _from_images(folder: Path, frames: Sequence[int]) -> Generator[Frame]:
    from PIL import Image

    images = numbered_images(folder)
    for number in frames:
        try:
            with Image.open(images[number]) as image:
                picture = np.asarray(image.convert("RGB"))
        except OSError as error:
            raise SalzooError(f"{images[number]} is cut off or damaged: {error}") from error
        yield picture


def _from_file(path: Path, info: VideoInfo, frames: Sequence[int]) -> Generator[Frame]:
    """Decodes from the start, since only counting gives frame numbers that no container can shift."""
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()
    with opened(path) as container:
        decoded = enumerate(container.decode(video=0))
        for wanted in frames:
            frame = next((frame for number, frame in decoded if number == wanted), None)
            if frame is None or frame.is_corrupt:
                raise SalzooError(
                    f"{path} is cut off or damaged: cannot decode frame {wanted} of {info.n_frames}."
                )
            picture = converter.reformat(frame, format="rgb24").to_ndarray().astype(np.uint8, copy=False)
            turns = frame.rotation // 90
            yield np.ascontiguousarray(np.rot90(picture, turns)) if turns else picture
