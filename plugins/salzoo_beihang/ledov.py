"""LEDOV: a folder for each clip, with its video and its fixations in `Data.mat`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

import salzoo
from salzoo import Clip, Dataset, DatasetRequest, Gaze, VideoInfo
from salzoo_beihang.fixations import stated_info, to_gaze
from salzoo_beihang.matlab import read_mat
from salzoo_beihang.meta_benchmark import MetaBenchmark

_LISTS = {"train": "trainlist", "val": "vaildlist", "test": "testlist"}


def load(request: DatasetRequest) -> Dataset:
    """With the official split."""
    tables = request.find("*/Data.mat")
    if not tables:
        raise request.not_found("CLIP/Data.mat and CLIP/CLIP.mp4 for each clip")
    companion = partial(_companion, request)
    index = companion("names"), companion("splits")
    splits = salzoo.cached_table(__name__, index, dict[str, str], lambda: _read_splits(*index))
    if strangers := [table.parent for table in tables if table.parent.name not in splits]:
        raise salzoo.SalzooError(f"LEDOV has no clip of this name: {salzoo.some(strangers)}.")
    videos, infos = {}, {}
    with salzoo.progress("Reading videos", len(tables), "clips") as advance:
        for table in tables:
            videos[table] = next(table.parent.glob(f"{table.parent.name}.mp4"), None)
            infos[table] = _info(table, videos[table])
            advance(1)
    gaze = salzoo.cached_gaze(__name__, tables, list(infos.values()), lambda: _read_gaze(infos))
    clips = tuple(
        Clip(table.parent.name, info, gaze[table.parent.name], videos[table], splits[table.parent.name])
        for table, info in infos.items()
    )
    n_videos = sum(clip.video is not None for clip in clips)
    note = f"Found gaze for {len(clips)} of the {len(splits)} clips, and video for {n_videos} of them."
    return Dataset(
        request.spec.name,
        clips,
        notes=(note,) if n_videos < len(splits) else (),
        subsets={"meta-benchmark": MetaBenchmark(clips, companion)},
    )


def _companion(request: DatasetRequest, role: str) -> Path:
    """A small file that is published apart from the clips."""
    source = request.spec.files[role]
    found = request.find(source.filename)
    return found[0] if found else salzoo.fetch_file(source, request.spec)


def _read_splits(names_file: Path, splits_file: Path) -> dict[str, str]:
    (names,) = read_mat(names_file, "VideoNameList")
    lists = zip(_LISTS, read_mat(splits_file, *_LISTS.values()), strict=True)
    return {names[int(number) - 1]: split for split, numbers in lists for number in np.ravel(numbers)}


def _info(table: Path, video: Path | None) -> VideoInfo:
    if video:
        return salzoo.probe(video)
    return salzoo.cached_table(__name__, [table], VideoInfo, lambda: _stated_info(table))


def _stated_info(table: Path) -> VideoInfo:
    (width, height), n_frames, fps = read_mat(table, "Data.VideoSize", "Data.VideoFrames", "Data.VideoFrameRate")
    return stated_info(width, height, n_frames, fps)


def _read_gaze(infos: Mapping[Path, VideoInfo]) -> dict[str, Gaze]:
    """Gaze time is taken to be the container's, as it is in the same group's muvfet."""
    gaze = {}
    for table, info in infos.items():
        rows = np.atleast_2d(read_mat(table, "Data.fixdata")[0])
        if rows.shape[1] != 5:
            raise salzoo.SalzooError(
                f"{table}: fixdata has {rows.shape[1]} columns, not subject, onset, duration, x and y."
            )
        gaze[table.parent.name] = to_gaze(rows, _stated_info(table), info, info.start)
    return gaze
