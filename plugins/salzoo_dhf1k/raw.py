"""DHF1K's raw export: 250 Hz samples of the left eye, in one file for each viewer and clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import salzoo
from salzoo import Gaze, VideoInfo

WIDTH, HEIGHT, FPS = 640, 360, 30.0
_SHOWN_WIDTH, _SHOWN_HEIGHT, _TOP_BAR = 1440, 810, 45
_OVERRUN_S = 1.0
"""How much longer than its video a recording runs."""
_COLUMNS = {"Time": "int64", "L POR X [px]": "float64", "L POR Y [px]": "float64", "L Event Info": "string"}


def read_gaze(recordings: Mapping[str, Sequence[Path]], infos: Mapping[str, VideoInfo]) -> dict[str, Gaze]:
    """By clip. One that is not in `infos` lasts as long as its recordings suggest."""
    gaze = {}
    with salzoo.progress("Reading gaze", len(recordings), "clips") as advance:
        for name, files in recordings.items():
            gaze[name] = _clip_gaze(files, infos.get(name))
            advance(1)
    return gaze


def _clip_gaze(files: Sequence[Path], info: VideoInfo | None) -> Gaze:
    tables = [_read_samples(path) for path in files]
    if info is None:
        seconds = np.median([table[0].max(initial=0) for table in tables]) / 1000 - _OVERRUN_S
        info = VideoInfo(WIDTH, HEIGHT, max(round(seconds * FPS), 1), FPS)
    time_ms, x, y = np.concatenate(tables, axis=1)
    subject = np.repeat([path.parent.name for path in files], [table.shape[1] for table in tables])
    x, y = x * info.width / _SHOWN_WIDTH, (y - _TOP_BAR) * info.height / _SHOWN_HEIGHT
    return salzoo.gaze_from_samples(info, time_ms, x, y, subject)


def _read_samples(path: Path) -> NDArray[np.float64]:
    """Rows of milliseconds since the first sample, and of x and y on the screen; x is NaN outside fixations.

    A lost sample is (0, 0), which lies in the bar above the picture.
    """
    import pyarrow
    from pyarrow import compute, csv

    try:
        table = csv.read_csv(
            path,
            read_options=csv.ReadOptions(use_threads=False),
            parse_options=csv.ParseOptions(delimiter="\t"),
            convert_options=csv.ConvertOptions(include_columns=list(_COLUMNS), column_types=_COLUMNS),
        )
    except pyarrow.ArrowException as error:
        raise salzoo.SalzooError(f"{path} is not a whole export of DHF1K's eye tracker: {error}") from error
    time, x, y = (column.to_numpy() for column in table.columns[:3])
    fixating = compute.equal(table.columns[3], "Fixation").to_numpy()
    return np.stack([(time - time[:1]) / 1000, np.where(fixating, x, np.nan), y])
