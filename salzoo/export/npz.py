"""Writes a model's densities to `.npz`, one frame at a time."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from salzoo.data.video import Grid


@contextmanager
def npz_writer(path: Path, frames: Sequence[int], n_frames: int) -> Iterator[Callable[[int, Grid], None]]:
    """Yields a function to call with each of `frames` and its log density.

    The file holds `frames`, `log_density` of frames × rows × columns, and `n_frames`, the length of the whole video.
    """
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in (("frames", frames), ("n_frames", n_frames)):
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(value, np.int64))
        with archive.open("log_density.npy", "w", force_zip64=True) as member:

            def add(frame: int, density: Grid) -> None:
                if frame == frames[0]:
                    header = {"descr": "<f4", "fortran_order": False, "shape": (len(frames), *density.shape)}
                    np.lib.format.write_array_header_1_0(member, header)
                member.write(density.astype("<f4").tobytes())

            yield add
