"""What a video is: its size, length and clock, read without decoding it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from salzoo.core import limits
from salzoo.core.code import host_digest, library_version
from salzoo.core.errors import SalzooError
from salzoo.core.files import files_digest, remembered, sha256, stamp

if TYPE_CHECKING:
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset({".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
IMAGES_FPS = 30.0


class VideoInfo(msgspec.Struct, frozen=True):
    """A video as it is shown, which is after any rotation in its metadata."""

    width: int
    height: int
    n_frames: int
    fps: float
    start: float = 0.0
    """The video stream's start time, in seconds."""
    lead: float = 0.0
    """Seconds for which a player plays only the sound before it shows the first frame."""
    times: tuple[float, ...] | None = None
    """With a variable frame rate, each frame's seconds after the first."""

    def edges(self) -> NDArray[np.float64]:
        """Seconds after the first frame at which each frame begins, and at which the last one ends."""
        if self.times is None:
            return np.arange(self.n_frames + 1) / self.fps
        return np.array([*self.times, self.times[-1] + 1 / self.fps])


def probe(path: str | Path) -> VideoInfo:
    """Describe a video file, or a folder of numbered images (taken as 30 frames a second)."""
    path = Path(path)
    if path.is_dir():
        info = _probe_images(path)
    elif path.is_file():
        key = stamp(path), host_digest("data/probe.py"), library_version("av")
        info = remembered("probes", key, VideoInfo, lambda: _probe_file(path))
    else:
        raise SalzooError(f"The video {path} does not exist.")
    return _within_limits(info, path)


def from_header(container: "InputContainer", name: Path | str) -> VideoInfo:
    """From the header and first frame alone, taking the frame rate as steady and the declared length as true."""
    stream = container.streams.video[0]
    first = next(container.decode(stream), None)
    if first is None:
        raise SalzooError(f"{name} is cut off or damaged: no frame can be decoded.")
    width, height = (first.height, first.width) if first.rotation % 180 == 90 else (first.width, first.height)
    fps = float(stream.average_rate or stream.guessed_rate or IMAGES_FPS)
    start, seconds = (float((ticks or 0) * (stream.time_base or 0)) for ticks in (stream.start_time, stream.duration))
    lead = max(round(start - (container.start_time or 0) / 1e6, 5), 0.0)
    # An edit list can hide frames that the count includes, and some containers have no count.
    n_frames = round((seconds or (container.duration or 0) / 1e6 - lead) * fps)
    return _within_limits(VideoInfo(width, height, min(stream.frames, n_frames) or n_frames, fps, start, lead), name)


def content_digest(path: Path) -> str:
    """Changes when a file, or any image of a folder, does."""
    return files_digest(numbered_images(path)) if path.is_dir() else sha256(path)


def numbered_images(folder: Path) -> list[Path]:
    """A folder's images, ordered by the last number in their names, which must run without a gap."""
    numbered = []
    for path in folder.iterdir():
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."):
            numbers = re.findall(r"\d+", path.stem)
            if not numbers:
                raise SalzooError(f"{path} has no frame number in its name.")
            numbered.append((int(numbers[-1]), path))
    if not numbered:
        raise SalzooError(f"{folder} holds no images.")
    numbered.sort()
    for (before, earlier), (after, later) in pairwise(numbered):
        if after != before + 1:
            raise SalzooError(f"{folder}: frame numbers do not run on from {earlier.name} to {later.name}.")
    return [path for _, path in numbered]


@contextmanager
def opened(path: Path | str, source: IO[bytes] | None = None) -> Iterator["InputContainer"]:
    """A video file, or `source` under that name, with whatever goes wrong while reading it turned into one message."""
    import av

    try:
        with av.open(source or Path(path), "r") as container:
            if not container.streams.video:
                raise SalzooError(f"{path} has no video stream.")
            yield container
    except av.FFmpegError as error:
        raise SalzooError(f"{path} is cut off, damaged or not a video: {error.strerror}.") from error


def _within_limits(info: VideoInfo, name: Path | str) -> VideoInfo:
    limits.enforce(max(info.width, info.height), limits.MAX_FRAME_SIDE, f"Pixels a side in {name}")
    limits.enforce(info.n_frames, limits.MAX_FRAMES, f"Frames in {name}")
    return info


def _probe_images(folder: Path) -> VideoInfo:
    from PIL import Image

    images = numbered_images(folder)
    with Image.open(images[0]) as first:
        return VideoInfo(first.width, first.height, len(images), IMAGES_FPS)


def _probe_file(path: Path) -> VideoInfo:
    with opened(path) as container:
        declared = from_header(container, path)
    with opened(path) as container:
        times = _frame_times(container, path, declared.fps)
    steady = np.isnan(times).any() or np.abs(times * declared.fps - np.arange(len(times))).max() < 1
    return msgspec.structs.replace(declared, n_frames=len(times), times=None if steady else tuple(times.tolist()))


def _frame_times(container: "InputContainer", path: Path, fps: float) -> NDArray[np.float64]:
    """Seconds after the first frame, from the packets; NaN where they carry no time."""
    stream = container.streams.video[0]
    times, end, damaged = [], 0.0, False
    for packet in container.demux():
        if not packet.size:
            continue
        time = np.nan if packet.pts is None else float(packet.pts * packet.time_base)
        latest = time if packet.dts is None else np.fmax(time, float(packet.dts * packet.time_base))
        end = np.fmax(end, latest + float((packet.duration or 0) * packet.time_base))
        if packet.stream_index == stream.index:
            damaged |= packet.is_corrupt
            if not packet.is_discard:
                times.append(time)
    declared = (container.duration or 0) / 1e6
    if "avi" in container.format.name:  # its duration is guessed from the file's size once the index is lost
        declared = stream.frames / fps
    if damaged or 0 < end < declared - max(0.25, 3 / fps):
        raise SalzooError(f"{path} is cut off or damaged: it holds {end:.1f} s and declares {declared:.1f} s.")
    ordered = np.sort(times)
    return np.asarray(ordered - ordered[0], dtype=np.float64)
