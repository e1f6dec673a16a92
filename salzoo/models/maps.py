"""Precomputed maps, presented as a model."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from salzoo.core.errors import SalzooError, some
from salzoo.data.decode import decode_grey
from salzoo.data.probe import probe
from salzoo.data.video import Video
from salzoo.models.map_files import find_maps, open_npy
from salzoo.models.predictor import DensityBatch, Predictor


class PrecomputedMaps(Predictor):
    """Reads each video's maps from a folder. A count that differs from the video's is an error."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = Path(folder)

    def predict_density(self, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
        if video.still:
            raise SalzooError("precomputed maps cannot be predicted again with --static")
        path = find_maps(self._folder, video.name)
        suffix = path.suffix.lower() if path.is_file() else ""
        if suffix == ".npz":
            return (DensityBatch.from_logits(self._batch(one)) for one in _from_npz(path, video, frames))
        if suffix == ".npy":
            stored = open_npy(path)
            _check_count(path, len(stored), video)
            maps = (stored[frame] for frame in frames)
        else:
            info = probe(path)
            _check_count(path, info.n_frames, video)
            maps = decode_grey(path, info, frames)
        return (DensityBatch.from_maps(self._batch(one)) for one in maps)

    def _batch(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values.astype(np.float32))[None].to(self.device)


def _check_count(path: Path, count: int, video: Video) -> None:
    if count != video.n_frames:
        raise SalzooError(f"{path} is for {count} frames, but the video has {video.n_frames}")


def _from_npz(path: Path, video: Video, frames: Sequence[int]) -> Iterator[np.ndarray]:
    """Reads `log_density` a frame at a time, since a long clip's does not fit in memory."""
    with np.load(path) as stored:
        if not {"frames", "log_density"} <= set(stored):
            raise SalzooError(f"{path} holds {some(stored)}, not `frames` and `log_density`")
        numbers = stored["frames"].tolist()
        _check_count(path, int(stored["n_frames"]) if "n_frames" in stored else video.n_frames, video)
    rows = {number: row for row, number in enumerate(numbers)}
    if len(rows) < len(numbers) or not all(0 <= number < video.n_frames for number in numbers):
        raise SalzooError(f"the frames in {path} repeat, or lie outside 0 to {video.n_frames - 1}")
    if absent := [frame for frame in frames if frame not in rows]:
        raise SalzooError(f"{path} lacks frames {some(absent)}")
    with zipfile.ZipFile(path) as archive, archive.open("log_density.npy") as member:
        np.lib.format.read_magic(member)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        if len(shape) != 3 or shape[0] != len(numbers) or fortran_order:
            raise SalzooError(f"`log_density` in {path} is not a C-ordered array of {len(numbers)} × rows × columns")
        start, size = member.tell(), shape[1] * shape[2] * dtype.itemsize
        for frame in frames:
            member.seek(start + rows[frame] * size)
            yield np.frombuffer(member.read(size), dtype).reshape(shape[1:])
