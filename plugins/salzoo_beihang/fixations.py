"""What the group's datasets share: rows of fixations, and the facts they state about a video."""

import numpy as np
from numpy.typing import NDArray

from salzoo import Gaze, VideoInfo, gaze_from_fixations

_TRUNCATED_RATES = {23.0: 24000 / 1001, 29.0: 30000 / 1001, 59.0: 60000 / 1001}


def stated_info(width: float, height: float, n_frames: float, fps: float) -> VideoInfo:
    """A video as a table describes it. The tables cut 23.976 to 23, and so on."""
    return VideoInfo(int(width), int(height), int(n_frames), _TRUNCATED_RATES.get(float(fps), float(fps)))


def to_gaze(info: VideoInfo, rows: NDArray[np.float64], first_frame_s: float) -> Gaze:
    """From rows of subject, onset and duration in ms, x, y. Their clock reads `first_frame_s` at frame 0."""
    subject, onset, duration, x, y = rows.T
    x = np.where(subject >= 1, x, np.nan)  # subjects count from 1, and a row of nobody's is lost
    return gaze_from_fixations(info, onset - 1000 * first_frame_s, duration, x, y, subject.astype(np.int64))
