"""Signs that gaze was read in the wrong way. Each stops the reading until `dataset.yaml` speaks to it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from salzoo.data.folder.columns import Meaning
from salzoo.data.folder.errors import UnsettledError
from salzoo.data.folder.geometry import SCREEN_LINE
from salzoo.data.folder.settings import Settings
from salzoo.data.folder.spool import Rows
from salzoo.data.gaze import Floats, Ints
from salzoo.data.probe import VideoInfo

Signs = Counter[str]
"""How many rows show each sign."""

_FEW = 10
"""Fewer rows than this prove nothing."""
_SLOWEST_SAMPLING_MS = 110


def position_signs(rows: Rows, x: Floats, y: Floats, info: VideoInfo) -> Signs:
    """`x` and `y` are the rows' positions in video pixels."""
    real = np.isfinite(x) & np.isfinite(y) & (rows["x"] != rows["y"])  # marks such as -1, -1 are equal
    x, y = x[real], y[real]

    def outside(x: Floats, y: Floats) -> int:
        return int(((x < 0) | (x > info.width) | (y < 0) | (y > info.height)).sum())

    return Counter(
        positions=len(x),
        zeros=int(((rows["x"] == 0) & (rows["y"] == 0)).sum()),
        small=int(((np.abs(x) <= 1.5) & (np.abs(y) <= 1.5)).sum()),
        corner=int(((x < info.width / 2) & (y < info.height / 2)).sum()),
        outside=outside(x, y),
        outside_if_swapped=outside(y, x),
    )


def frame_signs(frames: Floats, n_frames: float, meaning: Meaning) -> Signs:
    """`frames` are counted from 0, if all is well."""
    return Counter(
        frames=len(frames),
        unusual_name=not meaning.from_zero,
        frame_0=int((frames == 0).sum()),
        frame_1=int((frames == 1).sum()),
        frame_n=int((frames == n_frames).sum()),
        frames_beyond=int((~((frames >= 0) & (frames <= n_frames))).sum()),
    )


def time_signs(time_ms: Floats, duration_ms: Floats, viewings: list[Ints], info: VideoInfo) -> Signs:
    """Times are after the first frame, if all is well. Samples have no duration."""
    end = info.edges()[-1] * 1000
    ordered = [indices[np.argsort(time_ms[indices], kind="stable")] for indices in viewings]
    steps = np.concatenate([[], *(np.diff(time_ms[indices]) for indices in ordered)])
    lengths = np.concatenate([[], *(duration_ms[indices[:-1]] for indices in ordered)])
    return Counter(
        steps=len(steps),
        sparse=int(((lengths == 0) & (steps > _SLOWEST_SAMPLING_MS)).sum()),
        overlapping=int((lengths > 2 * steps).sum()),
        times=len(time_ms),
        times_beyond=int((~((time_ms + duration_ms >= 0) & (time_ms <= end))).sum()),
        early=int(((time_ms > 0) & (time_ms < end / 100)).sum()),
        later=int((time_ms >= end / 100).sum()),
    )


def settle(by_video: Mapping[str, Signs], settings: Settings) -> list[str]:
    """Judge all videos together, then each by itself, more leniently. Returns notes on what was dropped."""
    total = sum(by_video.values(), Signs())
    _check_zeros(total, settings)
    _check_base(total, settings)
    for where, signs, tolerance in [("", total, 0.1), *((f" on {v}", s, 0.5) for v, s in by_video.items())]:
        _check_positions(where, signs, tolerance, settings)
        _check_clock(where, signs, tolerance, settings)
    _check_kind(total, settings)
    shares = {
        "lies outside the picture": total["outside"] / max(total["positions"], 1),
        "falls on no frame": (total["frames_beyond"] + total["times_beyond"]) / (total["frames"] + total["times"]),
    }
    return [f"{share:.0%} of the gaze {what} and was dropped." for what, share in shares.items() if share > 0.1]


def _many(signs: Signs, sign: str, among: str, share: float) -> bool:
    return signs[sign] >= _FEW and signs[sign] > share * signs[among]


def _check_zeros(signs: Signs, settings: Settings) -> None:
    if settings.zero_is_lost is None and _many(signs, "zeros", "positions", 0.001):
        raise UnsettledError(
            f"{signs['zeros']:,} positions are exactly (0, 0), which many trackers write for a lost sample.",
            "zero_is_lost: true  # false if they are real",
        )


def _check_base(signs: Signs, settings: Settings) -> None:
    if settings.first_frame is not None or not signs["frames"] or signs["frame_0"]:
        return
    if signs["unusual_name"] or (signs["frame_1"] and (signs["frame_n"] or signs["frames"] >= _FEW**2)):
        raise UnsettledError(
            "No gaze is on frame 0, so frames may be counted from 1.",
            "first_frame: 1  # the number of a video's first frame: 0 or 1",
        )


def _check_kind(signs: Signs, settings: Settings) -> None:
    if settings.kind:
        return
    if _many(signs, "overlapping", "steps", 0.5):
        raise UnsettledError(
            "The rows have durations, but overlap too much to be fixations.",
            "kind: samples  # or frames; fixations if they are",
        )
    if signs["steps"] >= _FEW**2 and _many(signs, "sparse", "steps", 0.8):
        raise UnsettledError(
            "The rows are as far apart in time as fixations, but no column is known to hold a duration.",
            "columns: {duration: NAME}  # or end: NAME",
            "# kind: samples  # or this, if they are samples",
        )


def _check_positions(where: str, signs: Signs, tolerance: float, settings: Settings) -> None:
    share = f"{signs['outside'] / max(signs['positions'], 1):.0%} of the gaze{where} lies outside the picture"
    swap_helps = signs["outside_if_swapped"] < signs["outside"] / 4
    if not settings.axes and swap_helps and _many(signs, "outside", "positions", tolerance / 5):
        raise UnsettledError(
            f"{share}, and hardly any would with x and y swapped.",
            "axes: yx  # the column read as x is the vertical one; xy if it is not",
        )
    if settings.units:
        return
    if signs["small"] > 0.9 * signs["positions"]:
        raise UnsettledError(
            f"The positions{where} are no larger than about 1.",
            "units: fraction  # of the video's width and height",
            "# origin: bottom-left  # with this, if y runs upwards; or centre, centre-up",
            f"# {SCREEN_LINE}  # with this, if they are fractions of a screen",
        )
    cornered = signs["positions"] >= 500 and not where and signs["corner"] > 0.95 * signs["positions"]
    if not settings.screen and (cornered or _many(signs, "outside", "positions", tolerance)):
        raise UnsettledError(
            f"{'Nearly all gaze lies in the top left quarter of the picture' if cornered else share}, "
            "so these may not be pixels of the video file.",
            f"{SCREEN_LINE}  # or centred, stretched, [left, top, width, height]",
            "# origin: centre  # or this, if (0, 0) is the middle; centre-up if y runs upwards",
            "# units: pixels  # or this, if they are pixels of the video after all",
        )


def _check_clock(where: str, signs: Signs, tolerance: float, settings: Settings) -> None:
    if not settings.frame_rate and _many(signs, "frames_beyond", "frames", tolerance / 2):
        raise UnsettledError(
            f"{signs['frames_beyond'] / signs['frames']:.0%} of the gaze{where} is on frames that the video "
            "does not have.",
            "frame_rate: 30  # at which the frames were counted; video if the recording just ran on",
        )
    if not settings.time_unit and signs["early"] >= _FEW and not signs["later"]:
        raise UnsettledError(
            f"All gaze{where} falls in the first hundredth of the video.", "time_unit: s  # or ms, us, ns"
        )
    if not settings.clock and _many(signs, "times_beyond", "times", 1.5 * tolerance):
        raise UnsettledError(
            f"{signs['times_beyond'] / signs['times']:.0%} of the gaze{where} falls outside the video.",
            "clock: first-sample  # each recording starts with its video; video if time 0 is the first frame",
            "# time_unit: us  # or this, if the unit is wrong: s, ms, us, ns",
        )
