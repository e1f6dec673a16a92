"""The videos and gaze behind a result, as far as they are still there, and small films made of them."""

import math
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from salzoo.analysis.crowd import study_behind
from salzoo.core.code import host_digest
from salzoo.core.errors import SalzooError, some
from salzoo.core.files import atomic, digest
from salzoo.core.home import home
from salzoo.data.dataset import Clip
from salzoo.data.decode import Frame
from salzoo.data.probe import VideoInfo, content_digest
from salzoo.evaluation.manifest import VideoEntry
from salzoo.evaluation.plan import video_of
from salzoo.evaluation.result import Result
from salzoo.evaluation.study import Study
from salzoo.export.canvas import Canvas
from salzoo.export.mp4 import Timing, mp4_writer
from salzoo.export.watching import watch

_PREVIEW_SIDE = 512
_MOST_FPS = 30


@dataclass(frozen=True)
class Footage:
    """`study` is None, and the clips have no gaze, if the gaze is gone or has changed."""

    study: Study | None
    clips: dict[str, Clip]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Film:
    """`NAME.mp4`, with a still of it in `NAME.jpg`."""

    name: str
    width: int
    height: int


def footage_of(result: Result) -> Footage:
    """Only what is unchanged since it was scored."""
    try:
        study = study_behind(result)
    except SalzooError:
        study = None
    manifest = result.manifest
    gaze = {clip.name: clip.gaze for clip in study.clips} if study else {}
    clips = {v.name: Clip(v.name, v.info, gaze.get(v.name), Path(v.path)) for v in manifest.videos if _unchanged(v)}
    notes = [] if study else ["The gaze is gone or has changed since it was scored, so it is not drawn."]
    if gone := [name for name in result.videos if name not in clips]:
        notes.append(f"The video of {some(gone)} is gone or has changed since it was scored, so it is not shown.")
    return Footage(study, clips, tuple(notes))


def thinned(frames: range, info: VideoInfo) -> range:
    """No more frames a second than a film needs."""
    return frames[:: math.ceil(round(info.fps) / _MOST_FPS) or 1]


def write_preview(clip: Clip, stem: Path) -> Film:
    """The whole clip with its gaze, small, on the clock of its scores. It is made once, and then copied."""
    code = host_digest("export/canvas.py", "export/mp4.py", "report/footage.py")
    key = digest(content_digest(video_of(clip)), clip.info, clip.gaze.digest if clip.gaze else None, code)
    cached, canvas = home("cache") / "previews" / key, Canvas(clip.info, [""], _PREVIEW_SIDE)
    if not all(cached.with_suffix(suffix).exists() for suffix in (".mp4", ".jpg")):
        span = range(clip.info.n_frames)
        frames = thinned(span, clip.info)
        with closing(watch(clip, frames, [], canvas.fit)) as watched:
            pictures = (
                canvas.draw(picture, [None], clip.gaze and clip.gaze.on([frame]))
                for frame, (picture, _) in zip(frames, watched, strict=True)
                if picture is not None
            )
            write_film(cached, canvas, clip.info, frames, span, pictures, quality=28)
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".mp4", ".jpg"):
        shutil.copyfile(cached.with_suffix(suffix), stem.with_suffix(suffix))
    return Film(stem.name, canvas.width, canvas.height)


def write_film(
    stem: Path,
    canvas: Canvas,
    info: VideoInfo,
    frames: Sequence[int],
    span: range,
    pictures: Iterable[Frame],
    quality: int,
) -> Film:
    """One picture for each of `frames`, which stand for all of `span`. The middle one is the still."""
    edges = info.edges()[[span.start, *frames[1:], span.stop]]
    with (
        atomic(stem.with_suffix(".mp4")) as video,
        atomic(stem.with_suffix(".jpg")) as still,
        mp4_writer(video, canvas.width, canvas.height, Timing(edges - edges[0]), quality) as add,
    ):
        for index, picture in enumerate(pictures):
            add(picture)
            if index == len(frames) // 2:
                Image.fromarray(picture).save(still, quality=88)
    return Film(stem.name, canvas.width, canvas.height)


def _unchanged(entry: VideoEntry) -> bool:
    try:
        return content_digest(Path(entry.path)) == entry.digest
    except (SalzooError, OSError):
        return False
