"""What the group's datasets share: rows of fixations, and the facts that they state about a video."""

import numpy as np
from numpy.typing import ArrayLike

from salzoo import Gaze, VideoInfo, gaze_from_fixations

_TRUNCATED_RATES = {23.0: 24000 / 1001, 29.0: 30000 / 1001, 59.0: 60000 / 1001}


def stated_info(width: float, height: float, n_frames: float, fps: float) -> VideoInfo:
    """A video as a table describes it. The tables cut 23.976 to 23, and so on."""
    return VideoInfo(int(width), int(height), int(n_frames), _TRUNCATED_RATES.get(float(fps), float(fps)))


def to_gaze(rows: ArrayLike, stated: VideoInfo, info: VideoInfo, first_frame_s: float) -> Gaze:
    """From rows of subject, onset and duration in ms, and x and y in pixels of the `stated` picture.

    Their clock reads `first_frame_s` when the first frame appears.
    """
    subject, onset, duration, x, y = np.asarray(rows, dtype=np.float64).T
    known = subject >= 1  # subjects count from 1, and a row of nobody's is lost
    return gaze_from_fixations(
        info,
        onset - 1000 * first_frame_s,
        duration,
        np.where(known, x * (info.width / stated.width), np.nan),
        y * (info.height / stated.height),
        np.where(known, subject, 0).astype(np.int64),
    )
