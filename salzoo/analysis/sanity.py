"""Counts what a dataset holds, and flags the usual ways in which gaze is misread."""

from collections.abc import Sequence

import msgspec
import numpy as np

from salzoo.analysis.sanity_motion import Excerpt, better_swapped, excerpts, time_offset
from salzoo.analysis.sanity_sheet import write_contact_sheet
from salzoo.core.errors import some
from salzoo.data.dataset import Clip, Dataset
from salzoo.data.gaze import Floats, Gaze
from salzoo.data.probe import VideoInfo

__all__ = ["Inspection", "inspect_dataset", "write_contact_sheet"]

Viewed = Sequence[tuple[VideoInfo, Gaze]]

_POINTS_A_CLIP = 2000
_CENTRAL = 0.36, 0.62
"""Where the median gaze of a dataset lies, along at least one axis, as a fraction of the picture."""
_SWAP = "x and y are probably swapped; try exchanging the two columns."
_UNITS = "Check the unit of x and y and, for screen coordinates, the screen's size and the video's place on it."
_CLOCK = "Check the unit of time (s, ms or µs), its zero, and the frame rate behind any frame numbers."


class Inspection(msgspec.Struct, frozen=True):
    """What one split holds, and what looks wrong with it."""

    dataset: str
    split: str
    n_clips: int
    n_videos: int
    """Clips whose video was found."""
    n_frames: int
    n_subjects: int | None
    """None if the data does not say who looked."""
    n_gaze: int
    n_dropped: int
    """Rows of the source files, which may be samples or fixations where `n_gaze` counts points on frames."""
    n_compared: int
    """Clips whose gaze was compared with the picture's motion. With none, a time offset goes unnoticed."""
    warnings: tuple[str, ...]


def inspect_dataset(dataset: Dataset, split: str) -> Inspection:
    """Takes seconds however large the split is, since it decodes only the openings of a few clips."""
    clips = dataset.split(split)
    tables = [clip.gaze for clip in clips if clip.gaze is not None]
    viewed = [(clip.info, clip.gaze) for clip in clips if clip.gaze]
    misplaced, mistimed = (_misplaced(viewed), _mistimed(viewed)) if viewed else ([], [])
    sample = [] if misplaced else excerpts(clips)
    return Inspection(
        dataset=dataset.name,
        split=split,
        n_clips=len(clips),
        n_videos=sum(clip.video is not None for clip in clips),
        n_frames=sum(clip.info.n_frames for clip in clips),
        n_subjects=len({subject for gaze in tables for subject in gaze.subjects}) or None,
        n_gaze=sum(len(gaze) for gaze in tables),
        n_dropped=sum(gaze.dropped for gaze in tables),
        n_compared=len(sample),
        warnings=(*_emptied(clips), *misplaced, *mistimed, *(_against_motion(sample) if sample else ())),
    )


def _emptied(clips: Sequence[Clip]) -> list[str]:
    names = [clip.name for clip in clips if clip.gaze is not None and not len(clip.gaze)]
    return [f"No gaze falls on the picture of {some(names)}. {_UNITS} {_CLOCK}"] if names else []


def _misplaced(viewed: Viewed) -> list[str]:
    """The first explanation that fits where the gaze lies."""
    thinned = [_thinned(gaze) for _, gaze in viewed]
    pixels = np.concatenate(thinned)
    sizes = np.repeat([(info.width, info.height) for info, _ in viewed], [len(xy) for xy in thinned], axis=0)
    middle = np.median(pixels / sizes, axis=0)
    where = f"Gaze centres on {middle[0]:.0%} of the width and {middle[1]:.0%} of the height"
    if np.quantile(pixels, 0.99) <= 1.5:
        return ["All gaze lies on the top left pixel. It is probably given from 0 to 1, and was read as pixels."]
    if middle.max() < _CENTRAL[0]:
        return [f"{where}, as if it were in degrees, percent, or pixels of a smaller picture. {_UNITS}"]
    oblong = sizes.max(axis=1) >= 1.25 * sizes.min(axis=1)
    if oblong.mean() > 0.5 and np.mean(pixels[oblong].max(axis=1) >= sizes[oblong].min(axis=1)) < 1e-3:
        return [f"Gaze keeps to a square in the top left of the picture. {_SWAP}"]
    if middle.min() > _CENTRAL[1]:
        return [f"{where}, as if it were in pixels of a larger screen. {_UNITS}"]
    return []


def _thinned(gaze: Gaze) -> Floats:
    step = len(gaze) // _POINTS_A_CLIP + 1
    return np.stack([gaze.x[::step], gaze.y[::step]], axis=1)


def _mistimed(viewed: Viewed) -> list[str]:
    """From how much of a typical clip the gaze covers."""
    spans = [np.array([g.frame[0], g.frame[-1] + 1, len(np.unique(g.frame))]) / i.n_frames for i, g in viewed]
    first, last, covered = np.median(spans, axis=0)
    if last - first < 0.9:
        return [f"Gaze runs only from {first:.0%} to {last:.0%} of a typical clip's length. {_CLOCK}"]
    if covered < 0.3:
        return [f"Only {covered:.0%} of a typical clip's frames have gaze. {_CLOCK}"]
    return []


def _against_motion(sample: Sequence[Excerpt]) -> list[str]:
    if better_swapped(sample):
        return [f"Gaze fits the picture's motion far better when mirrored along the diagonal. {_SWAP}"]
    if (offset := time_offset(sample)) is None:
        return []
    fault, fix = ("late", "subtracting that from") if offset > 0 else ("early", "adding that to")
    return [
        f"Against the picture's motion, gaze comes about {abs(offset):.1f} s too {fault}. Check where the "
        f"recording's clock starts, or try {fix} its times."
    ]
