"""The result store: a manifest for each run of a model, and a record for each video."""

import functools
import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from salzoo.core.errors import require_readable_format
from salzoo.core.files import atomic, home, read_json, write_json, written_since
from salzoo.data.gaze import Ints
from salzoo.results.manifest import FORMAT, Manifest
from salzoo.scoring.protocols import MAP_METRICS

THUMBNAIL_CELLS = 64
HELD_POINTS = 1_000_000
"""How many gaze points' values a result or a run keeps in memory. It reads the others again when they are needed."""
Columns = Mapping[str, NDArray[Any]]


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

    @property
    def map_metrics(self) -> set[str]:
        """The metrics that it holds, other than LL."""
        return {*self.frames, *self.points}.intersection(MAP_METRICS)


def record_path(key: str) -> Path:
    """Where a record lies."""
    return home("results").joinpath("records", key[:2], f"{key}.npz")


def thumbnails_path(key: str) -> Path:
    """Beside a model's record, and written before it: frames × rows × columns of LL in bits, in float16."""
    return record_path(key).with_suffix(".npy")


def baselines_path(key: str) -> Path:
    """Where a split's `Baselines` lie."""
    return home("results") / "baselines" / f"{key}.json"


def write_record(key: str, record: Record, thumbnails: Path | None = None) -> None:
    """Store a record atomically. A model's `thumbnails`, in a scratch file within the store, move beside it."""
    if thumbnails:
        with atomic(thumbnails_path(key)) as scratch:
            thumbnails.replace(scratch)
    tables = ("frames", record.frames), ("points", record.points)
    columns: dict[str, Any] = {f"{table}.{name}": values for table, own in tables for name, values in own.items()}
    with atomic(record_path(key)) as scratch:
        np.savez(scratch, format=FORMAT, grid=np.array(record.grid, np.int64), **columns)


def read_record(key: str, since: int = 0) -> Record | None:
    """A stored record; None if it is absent, damaged, or older than the `store_time` `since`."""
    path = record_path(key)
    with suppress(FileNotFoundError):
        return parse_record(path.read_bytes()) if written_since(path, since) else None
    return None


def parse_record(contents: bytes) -> Record | None:
    """The record in the contents of a file; None if they are damaged, which the archive's checksums reveal."""
    with suppress(EOFError, KeyError, ValueError, NotImplementedError, zipfile.BadZipFile):
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            stored = {name.removesuffix(".npy"): _array(archive.read(name)) for name in archive.namelist()}
        frames, points = (
            {name.removeprefix(table): values for name, values in stored.items() if name.startswith(table)}
            for table in ("frames.", "points.")
        )
        return Record(frames, points, tuple(stored["grid"].tolist()))
    return None


def _array(contents: bytes) -> NDArray[Any]:
    """As `np.load`, which spends most of its time on a small column in parsing a header that other columns share."""
    start = 10 + int.from_bytes(contents[8:10], "little")
    shape, dtype = _header(contents[:start])
    return np.frombuffer(contents, dtype, offset=start).reshape(shape).copy()


@functools.lru_cache(256)
def _header(contents: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    file = io.BytesIO(contents)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return shape, dtype


def read_thumbnails(key: str) -> NDArray[np.float16] | None:
    """The small copies of a record's densities; None if they are absent or cut short."""
    with suppress(FileNotFoundError, EOFError, ValueError):
        thumbnails: NDArray[np.float16] = np.load(thumbnails_path(key), mmap_mode="r")
        return thumbnails
    return None


def manifest_path(manifest: Manifest) -> Path:
    """Where a manifest lies."""
    return home("results") / "runs" / f"{manifest.run_id}.json"


def write_manifest(manifest: Manifest) -> None:
    """Store a manifest atomically. It replaces only that of the very same run."""
    write_json(manifest_path(manifest), manifest)


class Versioned(msgspec.Struct):
    """The one field that a manifest or an export has in every format."""

    format: int


def read_manifests() -> dict[Path, Manifest]:
    """Every manifest in today's format, by its file. A damaged one is passed over."""
    found = {}
    for path in home("results").glob("runs/[!.]*.json"):
        if versioned := read_json(path, Versioned):
            require_readable_format(path, versioned.format, FORMAT)
        if manifest := read_json(path, Manifest):
            found[path] = manifest
    return found
