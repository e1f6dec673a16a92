"""Saliency maps as the DHF1K leaderboard takes them: 8-bit grey at the video's size, from 0001.png on."""

from pathlib import Path

import cv2
import numpy as np

from salzoo.data.probe import VideoInfo
from salzoo.data.video import Grid


def write_png(folder: Path, info: VideoInfo, frame: int, log_density: Grid) -> None:
    """The probabilities, resized as they are for scoring, and scaled so that the frame's highest is 255."""
    resized = cv2.resize(np.exp(log_density - log_density.max()), (info.width, info.height))
    grey = cv2.convertScaleAbs(resized, alpha=255 / max(float(resized.max()), 1e-30))
    (folder / f"{frame + 1:04d}.png").write_bytes(cv2.imencode(".png", grey)[1].tobytes())
