"""What a video is: its size, length and clock, read from its headers and first frames."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from salzoo.core import limits
from salzoo.core.code import host_digest, library_version
from salzoo.core.errors import SalzooError
from salzoo.core.files import files_digest, remembered, sha256, stamp
from salzoo.data import timeline
from salzoo.data.display import Display

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer
    from PIL.Image import Image

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv"}
    | {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
IMAGES_FPS = 30.0
SCALED = "scaled to 8 bits"
"""The adjustment that frames get and saliency maps do not."""

_HDR_TRANSFERS = 16, 18
"""The codes of PQ and HLG."""
_PACKETS_TO_CHOOSE_STREAM = 500
_PACKETS_TO_TRY = 4


class VideoInfo(msgspec.Struct, frozen=True):
    """A video as it is shown, which is after any cropping, turning and mirroring in its metadata."""

    width: int
    height: int
    n_frames: int
    """The frames that play. They are numbered from 0, and placeholders and dropped frames get no number."""
    fps: float
    """The rate that the file declares. Where there are `times`, it can be a mere average."""
    start: float = 0.0
    """The video stream's start time, in seconds."""
    lead: float = 0.0
    """Seconds for which a player plays only the sound before it shows the first frame."""
    times: tuple[float, ...] | None = None
    """Each frame's seconds after the first, if they depart from `fps` by more than the container's rounding."""
    gaps: tuple[tuple[int, int], ...] = ()
    """Pairs of a frame and how many placeholders or dropped frames come just before it.

    With any, a frame number from elsewhere is ambiguous: some programs count only the frames that play, and others
    count the gaps too. `n_frames_with_gaps` and `frame_without_gaps` translate the second kind.
    """
    pixel_aspect: float = 1.0
    """A pixel's width over its height. Players show the shape `width * pixel_aspect` by `height`.

    Frames and gaze stay in the stored pixels, `width` by `height`.
    """
    hdr: bool = False
    """Whether the footage has a high dynamic range. Its frames are not tone-mapped."""
    stream: int = 0
    """Which of the file's video streams is read, from 0."""
    adjustments: tuple[str, ...] = ()
    """What is done to the stored pixels besides turning a video, such as `mirrored` or `cropped`."""

    def edges(self) -> NDArray[np.float64]:
        """Seconds after the first frame at which each frame begins, and at which the last one ends."""
        if self.times is None:
            return np.arange(self.n_frames + 1) / self.fps
        return np.array([*self.times, self.times[-1] + 1 / self.fps])

    @property
    def shown_size(self) -> tuple[int, int]:
        """The width and height in square pixels. One side is stretched, and neither shrinks."""
        return round(self.width * max(self.pixel_aspect, 1)), round(self.height / min(self.pixel_aspect, 1))

    @property
    def n_frames_with_gaps(self) -> int:
        """The number of frames for a program that counts placeholders and dropped frames too."""
        return self.n_frames + sum(count for _, count in self.gaps)

    def frame_without_gaps(self, numbers: ArrayLike) -> NDArray[np.int64]:
        """Turn frame numbers that count the `gaps`, from 0, into the frames that were on the screen.

        A number in a gap gives the frame before it, which a player holds. One before the first frame gives -1, and
        one after the last, or NaN, gives `n_frames`.
        """
        missing = np.zeros(self.n_frames + 1, np.int64)
        for frame, count in self.gaps:
            missing[frame] = count
        counted = np.arange(self.n_frames + 1) + np.cumsum(missing)
        return np.searchsorted(counted, np.asarray(numbers, np.float64), side="right") - 1

    def for_digest(self) -> msgspec.Raw:
        """The fields that decide which pictures are scored and when, as JSON.

        Stored results are recognised by this text, so a field may join it only for videos whose scores it changes.
        """
        names = ["width", "height", "n_frames", "fps", "start", "lead", "times"]
        names += [name for name in ("stream", "adjustments") if getattr(self, name)]
        return msgspec.Raw(msgspec.json.encode({name: getattr(self, name) for name in names}))


def probe(path: str | Path) -> VideoInfo:
    """Describe a video file, a picture, or a folder of numbered images (taken as 30 frames a second)."""
    path = Path(path)
    if path.is_dir():
        images = numbered_images(path)
        info = remembered("probes", _key(images), VideoInfo, lambda: _probe_images(images))
    elif is_picture(path):
        info = _probe_picture(path)
    elif path.is_file():
        info = remembered("probes", _key([path]), VideoInfo, lambda: _probe_file(path))
    else:
        raise SalzooError(f"The video {path} does not exist.")
    return _within_limits(info, path)


def from_header(container: "InputContainer", name: Path | str) -> VideoInfo:
    """From the header and first frame alone, taking the frame rate as steady and the declared length as true."""
    streams = container.streams.video
    packets = container.demux(streams)
    head = list(islice(packets, _PACKETS_TO_CHOOSE_STREAM)) if len(streams) > 1 else []
    stream = _main_stream(streams, head, name)
    if stream.codec_context is None:
        raise SalzooError(f"{name} is in a video codec that salzoo cannot decode.")
    _enforce_sides(stream.codec_context.width, stream.codec_context.height, name)
    own = (packet for packet in chain(head, packets) if packet.stream_index == stream.index)
    first = next(timeline.decode_packets(stream, own), None)
    if first is None:
        raise SalzooError(f"{name} is cut off or damaged: no frame can be decoded.")
    _require_rgb(first, name)
    display = Display.of_frame(first, stream, name)
    fps = float(stream.average_rate or stream.guessed_rate or IMAGES_FPS)
    start, seconds = (float((ticks or 0) * (stream.time_base or 0)) for ticks in (stream.start_time, stream.duration))
    lead = _lead(container, start)
    # An edit list can hide frames that the count includes, and some containers have no count.
    n_frames = round((seconds or (container.duration or 0) / 1e6 - lead) * fps)
    adjustments = {"cropped": any(display.crop), "mirrored": display.mirrored}
    info = VideoInfo(
        *display.size(first.width, first.height),
        n_frames=min(stream.frames, n_frames) or n_frames,
        fps=fps,
        start=start,
        lead=lead,
        pixel_aspect=display.pixel_aspect(float(stream.sample_aspect_ratio or 1)),
        hdr=first.color_trc in _HDR_TRANSFERS or "dovi_conf" in stream.codec_context.coded_side_data,
        stream=streams.index(stream),
        adjustments=tuple(word for word, applies in adjustments.items() if applies),
    )
    return _within_limits(info, name)


def playing_packets(path: Path, info: VideoInfo, packets: timeline.Packets, stream: "VideoStream") -> NDArray[np.int64]:
    """The positions of the packets that give a frame, ascending."""
    silent = remembered("packets", _key([path]), list[int], lambda: _silent_packets(path, info, packets, stream))
    return np.setdiff1d(np.flatnonzero(~packets.hidden), silent)


def is_picture(path: Path) -> bool:
    """Whether the path is an image file, which is read as a video of one frame."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def content_digest(path: Path) -> str:
    """Changes when a file, or any image of a folder, does."""
    return files_digest(numbered_images(path)) if path.is_dir() else sha256(path)


def numbered_images(folder: Path) -> list[Path]:
    """A folder's images, ordered by the last number in their names that runs without a gap."""
    numbers = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."):
            numbers[path] = [int(digits) for digits in reversed(re.findall(r"\d+", path.stem))]
            if not numbers[path]:
                raise SalzooError(f"{path} has no frame number in its name.")
    if not numbers:
        raise SalzooError(f"{folder} holds no images.")
    faults = []
    for column in zip(*numbers.values(), strict=False):
        numbered = sorted(zip(column, numbers, strict=True))
        breaks = [(earlier, later) for (n, earlier), (after, later) in pairwise(numbered) if after != n + 1]
        if not breaks:
            return [path for _, path in numbered]
        faults.append(breaks)
    earlier, later = min(faults, key=len)[0]
    raise SalzooError(f"{folder}: frame numbers do not run on from {earlier.name} to {later.name}.")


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


@contextmanager
def opened_image(path: Path) -> Iterator["Image"]:
    """An image within the limits, with whatever goes wrong while reading it turned into one message."""
    from PIL import Image, UnidentifiedImageError

    try:
        with path.open("rb") as file, Image.open(file) as image:
            _enforce_sides(image.width, image.height, path)
            yield image
    except Image.DecompressionBombError as error:
        raise SalzooError(f"Pixels a side in {path}: beyond salzoo's limit of {limits.MAX_FRAME_SIDE:,}.") from error
    except UnidentifiedImageError as error:
        raise SalzooError(f"{path} is cut off, damaged or not an image.") from error
    except (OSError, SyntaxError) as error:
        raise SalzooError(f"{path} is cut off or damaged: {error}") from error


def _key(paths: Sequence[Path]) -> object:
    return [stamp(path) for path in paths], host_digest("data/*.py"), library_version("av"), library_version("pillow")


def _enforce_sides(width: int, height: int, name: Path | str) -> None:
    limits.enforce(max(width, height), limits.MAX_FRAME_SIDE, f"Pixels a side in {name}")


def _within_limits(info: VideoInfo, name: Path | str) -> VideoInfo:
    _enforce_sides(*info.shown_size, name)
    limits.enforce(info.n_frames, limits.MAX_FRAMES, f"Frames in {name}")
    return info


def _probe_images(images: Sequence[Path]) -> VideoInfo:
    from PIL.Image import DecompressionBombWarning

    with warnings.catch_warnings(action="ignore", category=DecompressionBombWarning):
        first, *others = infos = [_probe_image(path) for path in images]
    for path, info in zip(images[1:], others, strict=True):
        if (info.width, info.height) != (first.width, first.height):
            raise SalzooError(
                f"{path} is {info.width}×{info.height} and {images[0].name} is {first.width}×{first.height}. "
                "The images of one video must have one size."
            )
    adjustments = tuple(sorted({word for info in infos for word in info.adjustments}))
    return msgspec.structs.replace(first, n_frames=len(images), adjustments=adjustments)


def _probe_picture(path: Path) -> VideoInfo:
    info = _probe_images([path])
    with opened_image(path) as image:
        if image.format != "MPO" and getattr(image, "is_animated", False):  # a camera's further images are previews
            raise SalzooError(f"{path} holds several frames or pages. Save them as a video, or as separate images.")
    return info


def _probe_image(path: Path) -> VideoInfo:
    with opened_image(path) as image:
        display = Display.of_image(image)
        adjustments = {
            "mirrored": display.mirrored,
            "turned": display.turns > 0,
            SCALED: image.mode.startswith(("I", "F")),
        }
        # Frames that ffmpeg extracts keep the video's pixel shape, as a density without a unit.
        across, down = image.info.get("jfif_density" if image.info.get("jfif_unit") == 0 else "aspect", (1, 1))
        return VideoInfo(
            *display.size(*image.size),
            n_frames=1,
            fps=IMAGES_FPS,
            pixel_aspect=display.pixel_aspect(across / down if across and down else 1.0),
            adjustments=tuple(word for word, applies in adjustments.items() if applies),
        )


def _main_stream(streams: Sequence["VideoStream"], head: Sequence["Packet[Any]"], name: Path | str) -> "VideoStream":
    """The stream that plays: not a cover or a thumbnail, and the default one if there are several."""
    moving = [s for s in streams if sum(1 for packet in head if packet.size and packet.stream_index == s.index) > 1]
    candidates = [s for s in moving if s.disposition & s.disposition.default] or moving or streams
    sizes = [(s.codec_context.width, s.codec_context.height) if s.codec_context else (0, 0) for s in candidates]
    if max(sizes, key=lambda size: size[0] * size[1]) != sizes[0]:  # some players take the first, others the largest
        listed = ", ".join(f"{streams.index(s)} ({w}×{h})" for s, (w, h) in zip(candidates, sizes, strict=True))
        raise SalzooError(
            f"{name} has video streams {listed}, and does not say which one plays. Keep the one that viewers saw:\n"
            "    ffmpeg -i IN -map 0:v:NUMBER -c copy OUT"
        )
    return candidates[0]


def _require_rgb(frame: "VideoFrame", name: Path | str) -> None:
    import av

    try:
        frame.reformat(16, 16, "rgb24")
    except av.FFmpegError as error:
        raise SalzooError(f"{name} has a colour space that ffmpeg cannot turn into RGB, such as YCgCo.") from error


def _lead(container: "InputContainer", start: float) -> float:
    return max(round(start - (container.start_time or 0) / 1e6, 5), 0.0)


def _probe_file(path: Path) -> VideoInfo:
    with opened(path) as container:
        info = from_header(container, path)
    with opened(path) as container:
        stream = container.streams.video[info.stream]
        packets = timeline.read_packets(container, stream, path, info.fps)
        playing = playing_packets(path, info, packets, stream)
        timeline.require_one_clock(packets, playing, path)
        times = timeline.frame_times(packets, playing, stream)
        info = msgspec.structs.replace(info, n_frames=len(times))
        if np.isnan(times).any():
            return info
        if playing[0] > np.argmin(packets.hidden):  # the stream was cut between keyframes
            info = msgspec.structs.replace(info, start=float(times[0]), lead=_lead(container, float(times[0])))
        times -= times[0]
        if timeline.is_avi(stream):
            missing = [packets.dts[0], *timeline.count_dropped(times, 1 / info.fps)]
        else:
            missing = [0, *timeline.count_dropped(times, None)]
        steady = not any(missing[1:]) and timeline.is_steady(times, info.fps, float(stream.time_base))
    gaps = tuple((frame, int(count)) for frame, count in enumerate(missing) if count > 0)
    return msgspec.structs.replace(info, times=None if steady else tuple(times.tolist()), gaps=gaps)


def _silent_packets(path: Path, info: VideoInfo, packets: timeline.Packets, stream: "VideoStream") -> list[int]:
    """The positions of the packets that give no frame.

    After a cut, the first few can refer to pictures that are gone. A file is decoded to its end only if later
    packets too may give no frame.
    """

    def among_first(count: int) -> list[int]:
        with opened(path) as container:
            played = timeline.packets_that_play(container, container.streams.video[info.stream], count)
        return list(np.setdiff1d(np.flatnonzero(~packets.hidden[:count]), played).tolist())

    settled = int(np.argmax(packets.key))
    silent = among_first(settled + _PACKETS_TO_TRY)
    if silent:
        settled += timeline.PACKETS_AFTER_CUT
        silent = among_first(settled + timeline.PACKETS_AFTER_CUT)
    if max(silent, default=-1) >= settled or timeline.may_hold_non_frames(packets, stream, settled):
        return among_first(len(packets.pts))
    return silent
