"""Tobii Studio's text export, which maps gaze onto the video and marks when it starts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from salzoo.data.folder import cells
from salzoo.data.folder.errors import UnreadableError
from salzoo.data.folder.formats.text import TextTable

_NUMBERS = (
    "Timestamp",
    "ValidityLeft",
    "ValidityRight",
    "MappedGazeDataPointX",
    "MappedGazeDataPointY",
    "MediaWidth",
    "MediaHeight",
)
COLUMNS = frozenset({*_NUMBERS, "Event"})
_NAME = "StimuliName"
_LOST = 4


class TobiiTable:
    """The samples of each movie, timed from its `MovieStart`, as fractions of the picture."""

    def __init__(self, table: TextTable) -> None:
        self._table = table
        fields = {key: value.strip() for key, _, value in (line.partition(":") for line in table.above)}
        self._subject = fields.get("Participant")
        names = ["time_ms", "x_norm", "y_norm", "viewing"]
        names += ["subject"] * bool(self._subject) + ["video"] * (_NAME in table.header)
        self.header = dict.fromkeys(names, "")

    def batches(self, wanted: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        parts = list(self._table.batches([*COLUMNS, _NAME], short_rows=True))
        if not parts:
            raise UnreadableError("It has no rows.")
        text = {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}
        values = cells.numbers({name: text[name] for name in _NUMBERS}, _NUMBERS, None)
        time, left, right, x, y, width, height = (values[name] for name in _NUMBERS)
        x = np.where(((left == _LOST) & (right == _LOST)) | (width == 0) | (height == 0), np.nan, x)
        for viewing, (start, end) in enumerate(self._movies(text["Event"])):
            rows = start + np.flatnonzero(~np.isnan(left[start:end]))
            batch = {
                "time_ms": pa.array(time[rows] - time[start]),
                "x_norm": pa.array(x[rows] / width[rows]),
                "y_norm": pa.array(y[rows] / np.maximum(height[rows], 1)),
                "viewing": pa.repeat(viewing, len(rows)),
                "subject": pa.repeat(self._subject, len(rows)),
            }
            yield batch | ({"video": text[_NAME].take(rows)} if _NAME in text else {})

    def _movies(self, column: pa.Array) -> list[tuple[int, int]]:
        """The rows at which each movie starts and ends."""
        codes, names = cells.labels(column)
        marks = np.flatnonzero(np.isin(names, ["MovieStart", "MovieEnd"])[codes]).tolist()
        spans = zip(marks, [*marks[1:], len(codes)], strict=False)
        movies = [(start, end) for start, end in spans if names[codes[start]] == "MovieStart"]
        if not movies:
            raise UnreadableError("It has no MovieStart event, which gives time zero. Export it with its events.")
        if len(movies) > 1 and "video" not in self.header:
            raise UnreadableError(f"It holds {len(movies)} movies. Export it with the column {_NAME}.")
        return movies
