"""From the positions in a file to video pixels."""

import numpy as np

from salzoo.data.folder.columns import Meaning
from salzoo.data.folder.errors import UnsettledError
from salzoo.data.folder.settings import Screen, Settings
from salzoo.data.gaze import Floats
from salzoo.data.probe import VideoInfo

SCREEN_LINE = "screen: {width: 1920, height: 1080, video: fit}"


def video_pixels(x: Floats, y: Floats, info: VideoInfo, meaning: Meaning, settings: Settings) -> tuple[Floats, Floats]:
    """From the top left of the picture."""
    if meaning.screen and not (settings.screen or settings.units):
        raise UnsettledError(
            "Its columns are named as positions on a screen, whose geometry is not known.",
            f"{SCREEN_LINE}  # or centred, stretched",
            "# units: pixels  # or this, if they are pixels of the video",
        )
    if settings.axes == "yx":
        x, y = y, x
    screen = settings.screen or Screen(info.width, info.height, "stretched")
    if settings.units == "fraction" or (meaning.fraction and not settings.units):
        # Rounded, or a whole pixel can come back as a hair less, and score at its neighbour.
        x, y = np.round(x * screen.width, 9), np.round(y * screen.height, 9)
    else:
        x, y = x - settings.first_pixel, y - settings.first_pixel
    if settings.origin == "bottom-left":
        y = screen.height - y
    elif settings.origin != "top-left":
        x, y = x + screen.width / 2, screen.height / 2 + (-y if settings.origin == "centre-up" else y)
    if not settings.screen:
        return x, y
    left, top, width, height = _placement(screen, info)
    return np.round((x - left) * info.width / width, 9), np.round((y - top) * info.height / height, 9)


def _placement(screen: Screen, info: VideoInfo) -> tuple[float, float, float, float]:
    if isinstance(screen.video, tuple):
        return screen.video
    if screen.video == "stretched":
        return 0, 0, screen.width, screen.height
    scale = min(screen.width / info.width, screen.height / info.height) if screen.video == "fit" else 1
    width, height = info.width * scale, info.height * scale
    return (screen.width - width) / 2, (screen.height - height) / 2, width, height
