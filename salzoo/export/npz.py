"""Writes a model's densities to `.npz`, one frame at a time."""

import itertools
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from salzoo.core.files import atomic
from salzoo.data.video import Grid


def write_npz(path: Path, frames: Sequence[int], n_frames: int, densities: Iterable[Grid]) -> None:
    """`frames`, `log_density` of frames × rows × columns, and `n_frames`, the length of the whole video."""
    remaining = iter(densities)
    first = next(remaining)
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(frames), *first.shape)}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, value in (("frames", frames), ("n_frames", n_frames)):
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(value, np.int64))
        with archive.open("log_density.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for density in itertools.chain([first], remaining):
                member.write(density.astype("<f4").tobytes())
