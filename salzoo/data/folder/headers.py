"""Describes a remote video from its header and first frame."""

from salzoo.core import limits
from salzoo.core.code import host_digest, library_version
from salzoo.core.errors import SalzooError
from salzoo.core.files import remembered
from salzoo.data.folder.listing import FolderFile
from salzoo.data.probe import IMAGES_FPS, VideoInfo


def probe_header(file: FolderFile) -> VideoInfo:
    """As `probe`, but it takes the frame rate as steady and the declared length as true."""
    key = file.version, host_digest("data/folder/headers.py"), library_version("av")
    info = remembered("probes", key, VideoInfo, lambda: _read(file))
    limits.enforce(max(info.width, info.height), limits.MAX_FRAME_SIDE, f"Pixels a side in {file.name}")
    limits.enforce(info.n_frames, limits.MAX_FRAMES, f"Frames in {file.name}")
    return info


def _read(file: FolderFile) -> VideoInfo:
    import av

    try:
        with file.open() as source, av.open(source, "r", metadata_errors="ignore") as container:
            first = next(container.decode(video=0), None) if container.streams.video else None
            if first is None:
                raise SalzooError(f"{file.name} is cut off or damaged: no frame can be decoded.")
            stream = container.streams.video[0]
            fps = float(stream.average_rate or stream.guessed_rate or IMAGES_FPS)
            start = float((stream.start_time or 0) * (stream.time_base or 0))
            lead = max(round(start - (container.start_time or 0) / 1e6, 5), 0.0)
            seconds = float((stream.duration or 0) * (stream.time_base or 0))
            # An edit list can hide frames that the count includes, and some containers have no count.
            n_frames = round((seconds or (container.duration or 0) / 1e6 - lead) * fps)
            n_frames = min(stream.frames, n_frames) or n_frames
    except av.FFmpegError as error:
        raise SalzooError(f"{file.name} is cut off, damaged or not a video: {error.strerror}.") from error
    width, height = (first.height, first.width) if first.rotation % 180 == 90 else (first.width, first.height)
    return VideoInfo(width, height, n_frames, fps, start, lead)
