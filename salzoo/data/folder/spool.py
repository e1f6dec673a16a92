"""Sorts rows by video on disk, so that memory holds one video's gaze at a time."""

from collections import defaultdict
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import SalzooError
from salzoo.data.folder.columns import Meaning

Rows = NDArray[np.void]
ROW = np.dtype([("subject", "i4"), ("viewing", "i4"), ("x", "f8"), ("y", "f8"), ("at", "f8"), ("length", "f8")])
"""As the file has them. `at` is a frame or a time; `length` is a fixation's duration or end."""
NOBODY = -1


@dataclass(frozen=True)
class Origin:
    """Where a video's rows come from."""

    file: str
    meaning: Meaning
    has_subjects: bool


class Spool:
    """Rows in the order in which they came."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self.origins: dict[str, Origin] = {}
        self._scratch = scratch
        self._pieces: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def add(self, video: str, origin: Origin, rows: Rows) -> None:
        """All of a video's rows must be of one form."""
        first = self.origins.setdefault(video, origin)
        if (first.meaning, first.has_subjects) != (origin.meaning, origin.has_subjects):
            raise SalzooError(f"{first.file} and {origin.file} hold gaze on {video} in different forms.")
        self._pieces[video].append((self._scratch.seek(0, 2), rows.nbytes))
        self._scratch.write(rows.tobytes())

    def rows(self, video: str) -> Rows:
        """Everything added for that video."""
        stored = bytearray()
        for offset, size in self._pieces[video]:
            self._scratch.seek(offset)
            stored += self._scratch.read(size)
        return np.frombuffer(stored, ROW)
