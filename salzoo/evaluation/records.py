"""The result store: one record for each video and model, and one for each video's baselines."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from salzoo.core.files import atomic
from salzoo.core.home import home
from salzoo.data.gaze import Ints
from salzoo.scoring.mixture import GoldParameters

FORMAT = 1
THUMBNAIL_CELLS = 64
Columns = Mapping[str, NDArray[Any]]


class Baselines(msgspec.Struct, frozen=True):
    """What was fitted for a split. None where it cannot be computed."""

    sigma: float | None
    centerbias_ll: float | None
    """Over all the split's gaze."""
    gold: GoldParameters | None
    frame_gold: GoldParameters | None


@dataclass(frozen=True)
class Record:
    """Columns of values for the frames and gaze points of one video."""

    frames: Columns
    """`frame`, and a model's metrics that have one value a frame."""
    points: Columns
    """A model's metrics that have one value a point. For baselines: `frame`, `x`, `y`, `subject`, and the LL of
    `centerbias`, `gold` and `frame_gold`, as far as they exist."""
    grid: tuple[int, ...] = ()
    """Rows and columns of the model's output."""

    @property
    def numbers(self) -> Ints:
        """The frames covered."""
        return self.frames["frame"]


def record_path(key: str) -> Path:
    """Where a record lies."""
    return home("results") / "records" / key[:2] / f"{key}.npz"


def thumbnails_path(key: str) -> Path:
    """Beside a model's record, and written before it: frames × rows × columns of LL in bits, in float16."""
    return record_path(key).with_suffix(".npy")


def baselines_path(key: str) -> Path:
    """Where a split's `Baselines` lie."""
    return home("results") / "baselines" / f"{key}.json"


def write_record(key: str, record: Record) -> None:
    """Store a record atomically."""
    tables = ("frames", record.frames), ("points", record.points)
    columns: dict[str, Any] = {f"{table}.{name}": values for table, own in tables for name, values in own.items()}
    with atomic(record_path(key)) as scratch:
        np.savez(scratch, format=FORMAT, grid=np.array(record.grid, np.int64), **columns)


def read_record(key: str) -> Record | None:
    """None if the record is absent or damaged, which the archive's checksums reveal."""
    faults = FileNotFoundError, EOFError, KeyError, ValueError, NotImplementedError, zipfile.BadZipFile
    with suppress(*faults), record_path(key).open("rb") as file:
        stored = dict(np.load(file))
        frames, points = (
            {name.removeprefix(table): values for name, values in stored.items() if name.startswith(table)}
            for table in ("frames.", "points.")
        )
        return Record(frames, points, tuple(stored["grid"].tolist()))
    return None


def read_thumbnails(key: str) -> NDArray[np.float16] | None:
    """None if they are absent or cut short."""
    with suppress(FileNotFoundError, EOFError, ValueError):
        thumbnails: NDArray[np.float16] = np.load(thumbnails_path(key), mmap_mode="r")
        return thumbnails
    return None


def is_complete(key: str) -> bool:
    """Whether a model's record and its thumbnails are both whole."""
    return read_record(key) is not None and read_thumbnails(key) is not None
