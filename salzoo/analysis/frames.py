"""Finds frames by time, and gaze points by frame."""

import numpy as np

from salzoo.data.gaze import Floats, Ints
from salzoo.data.probe import VideoInfo


def shifted(info: VideoInfo, frames: Ints, seconds: Floats) -> Ints:
    """Shifts × frames: the frame shown that long after the middle of each. Outside the video, -1 or `n_frames`."""
    edges = info.edges()
    return np.searchsorted(edges, (edges[frames] + edges[frames + 1]) / 2 + seconds[:, None], side="right") - 1


def points_on(point_frames: Ints, frames: Ints) -> tuple[Ints, Ints]:
    """For every point on any of `frames`: the place of its frame among them, and its own index."""
    first = np.searchsorted(point_frames, frames)
    counts = np.searchsorted(point_frames, frames, side="right") - first
    place = np.repeat(np.arange(len(frames)), counts)
    return place, first[place] + np.arange(len(place)) - (np.cumsum(counts) - counts)[place]
