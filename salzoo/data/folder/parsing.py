"""Reads the chosen files into one gaze table a video. Nothing here runs while the result is cached."""

import tempfile
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError, some
from salzoo.core.home import home
from salzoo.core.progress import progress
from salzoo.data.folder import doubts, splits, timing
from salzoo.data.folder.collect import Collector
from salzoo.data.folder.errors import UnreadableError, UnsettledError, naming
from salzoo.data.folder.geometry import video_pixels
from salzoo.data.folder.plan import Findings, Plan
from salzoo.data.folder.settings import Settings
from salzoo.data.folder.sources import Source, suggestion
from salzoo.data.folder.spool import Origin, Rows, Spool
from salzoo.data.gaze import Gaze, gaze_from_fixations, gaze_from_frames, gaze_from_samples
from salzoo.data.probe import VideoInfo


def parse(plan: Plan, infos: Mapping[str, VideoInfo]) -> tuple[dict[str, Gaze], Findings]:
    """The gaze by video, and what else the files say."""
    home("cache").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=home("cache")) as scratch:
        spool = Spool(scratch)
        collector = Collector(spool, plan.videos, plan.settings)
        with progress("Reading gaze", len(plan.gaze), "files") as advance:
            for source in plan.gaze:
                collector.read(source)
                advance(1)
        if collector.unmatched and not (plan.partial and spool.origins):
            raise _no_video(collector.unmatched, plan.gaze, list(infos))
        subjects, gaze, signs = collector.subject_names(), {}, {}
        for name, origin in sorted(spool.origins.items()):
            with naming(f"{origin.file}, video {name}"):
                _check_images(plan, name, origin)
                gaze[name], signs[name] = _table(spool.rows(name), subjects, origin, infos[name], plan.settings)
    notes = doubts.settle(signs, plan.settings) if gaze else []
    if not any(map(len, gaze.values())):
        files = some(source.file.name for source in plan.gaze)
        raise SalzooError(f"No gaze in {files} lies inside the picture on a frame of its video.")
    claims = collector.splits
    for source in plan.split_lists:
        for name, split in splits.listed(source, plan.videos, plan.settings):
            claims[name].add(split)
    return gaze, Findings({name: sorted(named) for name, named in claims.items()}, list(collector.unmatched), notes)


def _no_video(unmatched: Mapping[str, str], sources: Sequence[Source], names: list[str]) -> SalzooError:
    label, file = next(iter(unmatched.items()))
    if label != file:
        return SalzooError(
            f"{file} has gaze on videos whose files are missing: {some(unmatched)}. Found: {some(names)}."
        )
    source = next(source for source in sources if source.file.name == file)
    return UnsettledError(
        f"Neither the path of {file} nor a column names one of the videos, which are {some(names)}. "
        f"Its video's file may be missing. Its columns: {some(source.header or {}, 40)}.",
        suggestion(source, "video"),
        "# columns: {video: NAME}  # or this, if a column says",
    )


def _check_images(plan: Plan, name: str, origin: Origin) -> None:
    video = plan.videos.find(name)
    timed = origin.meaning.kind != "frames"
    if timed and video and video.file.name.endswith("/") and not isinstance(plan.settings.frame_rate, float):
        raise UnsettledError("The gaze is timed, but a folder of images has no frame rate.", "frame_rate: 30")


def _table(
    rows: Rows, subjects: NDArray[np.str_], origin: Origin, info: VideoInfo, settings: Settings
) -> tuple[Gaze, doubts.Signs]:
    meaning = origin.meaning
    x, y = video_pixels(rows["x"], rows["y"], info, meaning, settings)
    signs = doubts.position_signs(rows, x, y, info)
    viewings = timing.recordings(rows, settings)
    subject = subjects[rows["subject"]] if origin.has_subjects else None
    viewing = np.zeros(len(rows), np.int32)
    for number, indices in enumerate(viewings):
        viewing[indices] = number
    if meaning.kind == "frames":
        frames = rows["at"] - (settings.first_frame or 0)
        if len(broken := rows["at"][frames > np.floor(frames)]):
            raise UnreadableError(f"The frame number {broken[0]:g} is not a whole number.")
        if not isinstance(rate := settings.frame_rate, float):
            signs += doubts.frame_signs(frames, info.n_frames, meaning)
            return gaze_from_frames(info, frames, x, y, subject, viewing), signs
        signs += doubts.frame_signs(frames, round(info.edges()[-1] * rate), meaning)
        return gaze_from_samples(info, (frames + 0.5) * 1000 / rate, x, y, subject, viewing), signs
    time, duration = timing.milliseconds(rows, viewings, info, meaning, settings)
    signs += doubts.time_signs(time, duration, viewings if origin.has_subjects else [], info)
    if meaning.kind == "samples":
        return gaze_from_samples(info, time, x, y, subject, viewing), signs
    return gaze_from_fixations(info, time, duration, x, y, subject), signs
