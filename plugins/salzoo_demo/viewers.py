"""Simulated viewers, who start at the centre and then mostly follow whatever moves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from salzoo import Gaze, gaze_from_frames
from salzoo_demo.scenes import INFO, SIZE, Shot

N_VIEWERS = 8
_CENTRE = SIZE / 2
_INTEREST = (0.62, 0.22, 0.16)
"""The chances of looking at the first thing, at the second, and idly near the centre."""
_REACTION_FRAMES, _DWELL_FRAMES, _LAG_FRAMES = (4, 8), (9, 22), 2
_AIM_PIXELS, _TREMOR_PIXELS, _PULL_TO_CENTRE = 4.5, 1.0, 0.05


def simulate(shots: Sequence[Shot], seed: int) -> Gaze:
    """One position for each viewer and frame."""
    random = np.random.RandomState(seed)
    x, y = np.concatenate([_scanpath(shots, random) for _ in range(N_VIEWERS)]).T
    viewer, frame = np.divmod(np.arange(len(x)), INFO.n_frames)
    return gaze_from_frames(INFO, frame, x, y, viewer + 1)


def _scanpath(shots: Sequence[Shot], random: np.random.RandomState) -> NDArray[np.float64]:
    gaze = np.tile(random.normal(_CENTRE, _AIM_PIXELS), (INFO.n_frames, 1))
    for shot in shots:
        gaze[shot.frames.start :] = gaze[shot.frames.start]  # the eyes rest until they notice the new shot
        frame = shot.frames.start + random.randint(*_REACTION_FRAMES)
        while frame < shot.frames.stop:
            gaze[frame:] = _look(shot, random)[frame - _LAG_FRAMES : -_LAG_FRAMES]
            frame += random.randint(*_DWELL_FRAMES)
    return np.asarray(gaze + random.normal(0, _TREMOR_PIXELS, gaze.shape))


def _look(shot: Shot, random: np.random.RandomState) -> NDArray[np.float64]:
    """Where a newly chosen target would hold the eyes on each frame."""
    idle = np.tile(random.normal(_CENTRE, 0.12 * SIZE), (INFO.n_frames, 1))
    target = (*shot.paths, idle)[random.choice(len(_INTEREST), p=_INTEREST)]
    return np.asarray(target + _PULL_TO_CENTRE * (_CENTRE - target) + random.normal(0, _AIM_PIXELS, 2))
