"""From the times in a file to milliseconds after the first frame, and from its rows to viewings."""

from itertools import pairwise

import numpy as np

from salzoo.data.folder.columns import Meaning
from salzoo.data.folder.errors import UnsettledError
from salzoo.data.folder.settings import Settings, TimeUnit
from salzoo.data.folder.spool import NOBODY, Rows
from salzoo.data.gaze import Floats, Ints
from salzoo.data.probe import VideoInfo

_MILLISECONDS: dict[TimeUnit, float] = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_HARMLESS_LEAD_SECONDS = 0.05
"""Audio encoders add about this much to most files."""
_SHORTEST_RUN = 5


def recordings(rows: Rows, settings: Settings) -> list[Ints]:
    """The indices of the rows of each viewing by each subject."""
    order = np.lexsort((rows["viewing"], rows["subject"]))
    changes = (np.diff(rows["subject"][order]) != 0) | (np.diff(rows["viewing"][order]) != 0)
    found = []
    for indices in np.split(order, np.flatnonzero(changes) + 1):
        known = rows["subject"][indices[0]] != NOBODY and settings.repeats != "merge"
        restarts = _restarts(rows["at"][indices]) if known else []
        if restarts and not settings.repeats:
            raise UnsettledError(
                f"One subject's gaze runs through the video {len(restarts) + 1} times. "
                "If two files hold the same gaze, name one kind with `gaze`.",
                "repeats: separate  # each is a viewing; merge takes their mean, as for two eyes",
                "# columns: {viewing: NAME}  # or this, if a column tells them apart",
            )
        found += np.split(indices, restarts)
    return found


def milliseconds(
    rows: Rows, viewings: list[Ints], info: VideoInfo, meaning: Meaning, settings: Settings
) -> tuple[Floats, Floats]:
    """Each row's time after the first frame, and for fixations its duration."""
    scale = _MILLISECONDS[meaning.time_unit or _fitting_unit(rows["at"], viewings, info)]
    time = rows["at"].copy()
    if settings.clock == "first-sample":
        for indices in viewings:
            time[indices] -= np.fmin.reduce(time[indices])
    elif not settings.clock and info.lead > _HARMLESS_LEAD_SECONDS:
        raise UnsettledError(
            f"The picture starts {info.lead:.2f} s after the sound, so time zero could be either.",
            "clock: file  # when the player started the file; video if it is the first frame",
        )
    zero = settings.start_ms + (info.lead * 1000 if settings.clock == "file" else 0)
    durations = _durations(rows, scale, meaning, settings) if meaning.kind == "fixations" else rows["length"]
    return time * scale - zero, durations


def _restarts(at: Floats) -> list[int]:
    """Where rows that are otherwise in order go back over the same stretch of the video."""
    timed = np.flatnonzero(np.isfinite(at))
    at = at[timed]
    steps = np.diff(at)
    if len(at) < _SHORTEST_RUN or _SHORTEST_RUN * ((steps < 0).sum() + 1) > len(at):
        return []  # not in order at all
    edges = np.flatnonzero(steps < -np.ptp(at) / 3) + 1
    covered = sum(np.ptp(at[start:end]) for start, end in pairwise([0, *edges, len(at)]))
    return timed[edges].tolist() if covered > 1.25 * np.ptp(at) else []


def _fitting_unit(times: Floats, viewings: list[Ints], info: VideoInfo) -> TimeUnit:
    """The unit in which the recordings are about as long as the video."""
    span = np.median(np.nan_to_num([np.fmax.reduce(times[i]) - np.fmin.reduce(times[i]) for i in viewings]))
    seconds = info.edges()[-1]
    for unit, scale in _MILLISECONDS.items():
        if 0.3 < span * scale / 1000 / seconds < 3:
            return unit
    raise UnsettledError(
        f"Its times have no unit. They span {span:g}, and the video lasts {seconds:.1f} s.",
        "time_unit: ms  # or s, us, ns",
        "# columns: {frame: NAME}  # or this, if they are frame numbers",
    )


def _durations(rows: Rows, time_scale: float, meaning: Meaning, settings: Settings) -> Floats:
    scale = _MILLISECONDS[meaning.duration_unit] if meaning.duration_unit else time_scale
    durations: Floats = rows["length"] * scale - (rows["at"] * time_scale if meaning.ends else 0)
    known = durations[np.isfinite(durations)]
    if len(known) and not settings.duration_unit and not 5 <= (typical := np.median(known)) <= 20_000:
        raise UnsettledError(
            f"Read as it stands, a typical fixation lasts {typical:g} ms.",
            "duration_unit: s  # or ms, us, ns",
            "# kind: samples  # or this, if the rows are not fixations",
        )
    return durations
