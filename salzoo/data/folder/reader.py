"""From a folder in the plain layout to a dataset."""

from pathlib import Path

from salzoo.core.errors import SalzooError, some
from salzoo.data.cache import cached_gaze
from salzoo.data.dataset import Clip, Dataset
from salzoo.data.gaze import Gaze, gaze_from_fixations, gaze_from_frames, gaze_from_samples
from salzoo.data.probe import VIDEO_SUFFIXES, VideoInfo, probe


def read_folder(path: Path) -> Dataset:
    """A user's own study."""
    videos = {p.stem: p for p in sorted((path / "videos").rglob("*")) if p.suffix.lower() in VIDEO_SUFFIXES}
    table = path / "gaze.csv"
    if not videos or not table.is_file():
        raise SalzooError(f"{path} must hold gaze.csv and a folder videos/.")
    infos = {name: probe(video) for name, video in videos.items()}
    gaze = cached_gaze(__name__, [table], infos, lambda: _read(table, infos))
    splits = {name: p.parent.name for name, p in videos.items() if p.parent != path / "videos"}
    return Dataset(path.name, tuple(Clip(n, infos[n], gaze.get(n), videos[n], splits.get(n)) for n in videos))


def _read(path: Path, infos: dict[str, VideoInfo]) -> dict[str, Gaze]:
    import pandas as pd

    table = pd.read_csv(path, dtype={"video": str, "subject": str})
    if missing := sorted(set(table["video"]) - set(infos)):
        raise SalzooError(f"{path} has gaze on {some(missing)}, but there is no such video.")
    gaze = {}
    for name, rows in table.groupby("video"):
        info, where = infos[str(name)], (rows["x"], rows["y"], rows.get("subject"))
        if "frame" in rows:
            gaze[str(name)] = gaze_from_frames(info, rows["frame"], *where)
        elif "duration_ms" in rows:
            gaze[str(name)] = gaze_from_fixations(info, rows["time_ms"], rows["duration_ms"], *where)
        else:
            gaze[str(name)] = gaze_from_samples(info, rows["time_ms"], *where)
    return gaze
