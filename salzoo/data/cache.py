"""Keeps parsed gaze, so that large recordings are read once."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from salzoo.core.code import host_digest, plugin_digest
from salzoo.core.files import atomic, digest, remembered, stamp
from salzoo.core.home import home
from salzoo.data.gaze import Gaze

T = TypeVar("T")


def cached_gaze(
    package: str, files: Sequence[Path], settings: object, read: Callable[[], Mapping[str, Gaze]]
) -> Mapping[str, Gaze]:
    """`read()`, which gives gaze by video name, reused until `files`, `settings` or the code changes.

    `package` is the caller's `__name__`. `settings` is anything JSON-like that `read` depends on, such as each
    video's `VideoInfo`.
    """
    code = host_digest("data/**/*.py"), plugin_digest(package)
    path = home("cache") / "gaze" / f"{digest(code, [stamp(file) for file in files], settings)}.npz"
    with suppress(FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return _load(path)
    tables = read()
    with atomic(path) as scratch:
        _save(scratch, tables)
    return tables


def cached_table(package: str, files: Sequence[Path], kind: type[T], read: Callable[[], T]) -> T:
    """`read()`, a small JSON-like value of type `kind`, reused until `files` or the caller's code changes."""
    return remembered("tables", (plugin_digest(package), [stamp(file) for file in files], repr(kind)), kind, read)


def _save(path: Path, tables: Mapping[str, Gaze]) -> None:
    def joined(column: Callable[[Gaze], NDArray[np.generic]]) -> NDArray[np.generic]:
        return np.concatenate([column(gaze) for gaze in tables.values()] or [np.zeros(0)])

    np.savez(
        path,
        names=np.array(list(tables), dtype=str),
        counts=[(len(g), len(g.subjects), g.dropped, g.subject is not None) for g in tables.values()],
        frame=joined(lambda gaze: gaze.frame),
        x=joined(lambda gaze: gaze.x),
        y=joined(lambda gaze: gaze.y),
        subject=joined(lambda gaze: np.zeros_like(gaze.frame) if gaze.subject is None else gaze.subject),
        subjects=joined(lambda gaze: np.array(gaze.subjects, dtype=str)),
    )


def _load(path: Path) -> dict[str, Gaze]:
    with path.open("rb") as file:
        stored = dict(np.load(file))
    tables, row, label = {}, 0, 0
    for name, (n_rows, n_labels, dropped, known) in zip(stored["names"], stored["counts"].tolist(), strict=True):
        frame, x, y, subject = (stored[column][row : row + n_rows] for column in ("frame", "x", "y", "subject"))
        subjects = tuple(stored["subjects"][label : label + n_labels].tolist())
        tables[str(name)] = Gaze(frame, x, y, subject if known else None, subjects, dropped)
        row, label = row + n_rows, label + n_labels
    return tables
