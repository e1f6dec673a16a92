"""A dataset as the evaluator sees it, what a dataset plugin is asked for, and how a dataset is loaded."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from salzoo.core.arguments import checked
from salzoo.core.code import local_code
from salzoo.core.errors import SalzooError, counted, require_known, some, unknown, whole_number, wrong_type
from salzoo.core.files import is_folder
from salzoo.core.plugins import find_dataset, plugins
from salzoo.core.process import forget_edited_modules
from salzoo.core.specs import DatasetSpec
from salzoo.data.decode import Frame, decode
from salzoo.data.gaze import Gaze
from salzoo.data.probe import VideoInfo
from salzoo.data.video import Grid, Video
from salzoo.download.fetch import fetch_folder

TRAIN, ALL = "train", "all"


@dataclass(frozen=True)
class Clip:
    """One video and the gaze on it."""

    name: str
    info: VideoInfo
    gaze: Gaze | None
    """The gaze on the video; None if it is withheld."""
    video: Path | None
    """A file or a folder of numbered images. Without one, the gaze still counts towards the baselines."""
    split: str | None = None
    group: str | None = None
    """Shared by clips of related footage, which cross-validation keeps together."""
    empirical_maps: Path | None = None
    """The dataset's own blurred gaze maps, as numbered images or a video, for a protocol that scores against them."""
    category: str | None = None
    """The kind of scene, by which a leaderboard can divide its scores."""

    @property
    def footage(self) -> str:
        """The clip's group or, if it has none, its own name."""
        return self.group or self.name

    def require_video(self) -> Path:
        """The clip's video, for a caller that cannot do without it."""
        if self.video is None:
            raise SalzooError(f"The video file of '{self.name}' is missing.")
        return self.video

    def decode(self, frames: Sequence[int]) -> Generator[Frame]:
        """Those frames as they are shown, in RGB. `frames` ascends."""
        return decode(self.require_video(), self.info, frames)

    def open_video(self, centerbias: Grid | None = None) -> Video:
        """The video as a model is given it. A folder of images has no frame rate of its own, and gets the clip's."""
        path = self.require_video()
        video = Video.open(path, self.name, centerbias)
        if path.is_dir():
            video.fps = self.info.fps
        return video

    def require_gaze(self) -> Gaze:
        """The clip's gaze, for a caller that cannot do without it."""
        if self.gaze is None:
            raise SalzooError(f"The gaze of '{self.name}' is withheld.")
        return self.gaze


@dataclass(frozen=True)
class DatasetOrigin:
    """How a dataset was loaded."""

    location: str
    """Its registered name, or its folder's absolute path."""
    data: str | None
    annotation: bool


@dataclass(frozen=True, repr=False)
class Dataset:
    """Clips with gaze. It has a length, iterates over its clips, and gives one by its name, which is unique."""

    name: str
    clips: tuple[Clip, ...]
    empirical_sigma: float = 0.02
    """The blur behind CC, SIM and KLD, as a fraction of the longer side."""
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    """Shown with every score, such as how much of a partial copy was found."""
    revision: str | None = None
    subsets: Mapping[str, Mapping[str, Sequence[int]]] = field(default_factory=dict)
    """Named selections of frames, by clip."""
    centerbias_range: tuple[float, float] | None = None
    """Bits between which the centre bias must score, as a check on how the gaze was read."""
    settings: str | None = None
    """For a study in a folder, the complete `dataset.yaml` by which it was read."""
    origin: DatasetOrigin | None = field(default=None, init=False, compare=False)
    """None unless it is just as `load_dataset` returned it."""

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[Clip]:
        return iter(self.clips)

    def __contains__(self, clip: object) -> bool:
        return any(clip is own or (isinstance(clip, str) and clip == own.name) for own in self.clips)

    def __getitem__(self, name: str | int) -> Clip:
        """A clip by its name, or by its place."""
        if not isinstance(name, str):
            return self.clips[whole_number("A clip's place", name)]
        if clip := next((clip for clip in self.clips if clip.name == name), None):
            return clip
        raise unknown("clip", name, (clip.name for clip in self.clips), f"of {self.name}")

    def __repr__(self) -> str:
        splits = Counter(clip.split for clip in self.clips if clip.split)
        parts = [counted(len(self), "clip"), *(f"{n} {split}" for split, n in splits.items())]
        return f"<Dataset {self.name}: {', '.join(parts)}>"

    def default_split(self) -> str:
        """The split scored by default: the first of `val` and `test` that has gaze, else all videos."""
        with_gaze = {clip.split for clip in self.clips if clip.gaze is not None}
        return next((split for split in ("val", "test") if split in with_gaze), ALL)

    def split(self, name: str) -> tuple[Clip, ...]:
        """The clips of one split, ordered by name."""
        clips = sorted((clip for clip in self.clips if name in (ALL, clip.split)), key=lambda clip: clip.name)
        if not clips:
            raise unknown("split", name, {ALL} | {c.split for c in self.clips if c.split}, f"of {self.name}")
        return tuple(clips)


@dataclass(frozen=True)
class DatasetRequest:
    """What a dataset's loader is called with.

    The loader returns the gaze of every clip that the baselines need, whatever is asked for. `split` and
    `videos` only tell it which video files will be read, so that it can leave the others undownloaded.
    """

    spec: DatasetSpec
    root: Path | None
    """Where the files lie; None if the spec names no download and the user gave no folder."""
    split: str | None = None
    videos: tuple[str, ...] | None = None
    annotation: bool = False
    """Asks for the dataset's official fixation images and maps, where it has them, in place of raw gaze."""

    def find(self, pattern: str) -> list[Path]:
        """The paths that match in `root` or one folder down, since archives often unpack into one."""
        if self.root is None:
            return []
        found = (path.relative_to(self.root) for glob in (pattern, f"*/{pattern}") for path in self.root.glob(glob))
        return sorted(self.root / p for p in found if not any(s.startswith((".", "__MACOSX")) for s in p.parts))

    def not_found(self, layout: str) -> SalzooError:
        """The error for a folder without the dataset's files. `layout` shows what is expected."""
        name = self.spec.name
        return SalzooError(f"{self.root} does not look like {name}: expected {layout}, in it or one folder down.")


DatasetLike = str | Path | Dataset
"""A registered dataset's name, a study's folder, or what `load_dataset` returned."""


@checked
def load_dataset(
    dataset: DatasetLike,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    videos: Sequence[str] | None = None,
    annotation: bool = False,
) -> Dataset:
    """A registered dataset, downloaded if need be, or a study in a folder. A loaded dataset is returned as it is.

    `data` says where a registered dataset already lies. The rest is as in `DatasetRequest`.
    """
    if isinstance(dataset, Dataset):
        if data is not None:
            raise SalzooError(f"`data` says where to load a dataset from, and {dataset.name} is loaded already.")
        origin = dataset.origin
        if origin is None or origin.annotation == annotation or not registered(origin.location):
            return dataset
        dataset, data = origin.location, origin.data
    spec = registered(dataset)
    if spec is None and data is not None:
        raise SalzooError(f"--data is for a registered dataset, and {dataset} is a folder already.")
    root = None if data is None else _folder(data)
    if spec is None:
        from salzoo.data.folder.reader import read_folder

        loaded = read_folder(_folder(dataset))
    else:
        names = () if isinstance(videos, tuple) and not videos else video_names(videos)
        loaded = _from_plugin(DatasetRequest(spec, root or fetch_folder(spec), split, names, annotation))
    loaded = replace(loaded, notes=(*loaded.notes, *footage_notes(loaded.clips)))
    object.__setattr__(loaded, "origin", DatasetOrigin(dataset_name(dataset), str(root) if root else None, annotation))
    return loaded


def registered(dataset: DatasetLike) -> DatasetSpec | None:
    """The spec that `dataset` names, or None for a folder. A name wins; `./NAME` means the folder."""
    if isinstance(dataset, Dataset):
        return registered(dataset.origin.location) if dataset.origin else None
    if isinstance(dataset, os.PathLike):
        return None
    if not isinstance(dataset, str):
        raise wrong_type("A dataset is a name, a folder, or what load_dataset returns", dataset)
    if os.sep in dataset or "/" in dataset:
        return None
    known = any(spec.name == dataset for plugin in plugins() for spec in plugin.datasets)
    return None if not known and is_folder(dataset) else find_dataset(dataset)


def dataset_name(dataset: DatasetLike) -> str:
    """The name that finds the dataset from anywhere: its registered name, or its folder's absolute path."""
    if isinstance(dataset, Dataset):
        if dataset.origin is None:
            raise SalzooError(f"{dataset.name} was made or changed in memory, so no results are stored for it.")
        return dataset.origin.location
    spec = registered(dataset)
    return spec.name if spec else str(Path(dataset).expanduser().resolve())


def with_places(
    datasets: Sequence[DatasetLike], data: str | Path | Mapping[str, str | Path] | None, videos: object
) -> list[tuple[DatasetLike, str | Path | None]]:
    """Each of a command's datasets with its share of `--data`. Every name is checked before any is loaded."""
    if not datasets:
        raise SalzooError("Name at least one dataset.")
    if len(datasets) > 1 and videos is not None:
        raise SalzooError("--videos chooses among the videos of one dataset, and there are several.")
    if len(datasets) > 1 and data and not isinstance(data, Mapping):
        raise SalzooError("With several datasets, say whose folder that is: --data NAME=PATH")
    for dataset in datasets:
        if not registered(dataset) and not isinstance(dataset, Dataset):
            _folder(dataset)
    names = [own if isinstance(own, str) else "" for own in datasets]
    places = data if isinstance(data, Mapping) else dict.fromkeys(names, data)
    require_known("dataset", places, names, "in --data")
    return [(dataset, places.get(name)) for dataset, name in zip(datasets, names, strict=True)]


def _from_plugin(request: DatasetRequest) -> Dataset:
    spec = request.spec
    forget_edited_modules(local_code(spec.loader.partition(":")[0]).files)
    loaded: Dataset = spec.load()(request)
    if repeated := [name for name, n in Counter(clip.name for clip in loaded.clips).items() if n > 1]:
        raise SalzooError(f"{spec.name} has several clips named {some(repeated)}.")
    if not loaded.clips:
        raise SalzooError(f"Found no clips of {spec.name} in {request.root}.")
    return replace(loaded, name=spec.name, synthetic=spec.synthetic)


def by_footage(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """The clips of each group of related footage. A clip without a group stands alone."""
    groups: dict[str, list[Clip]] = {}
    for clip in clips:
        groups.setdefault(clip.footage, []).append(clip)
    return groups


def video_names(videos: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """Turn one video's name, or any collection of names or clips, into a tuple. None, which means all, stays None."""
    if videos is None:
        return None
    given = (videos,) if isinstance(videos, str) else videos
    if names := tuple(own.name if isinstance(own, Clip) else str(own) for own in given):
        return names
    raise SalzooError("Name at least one video.")


def with_video(clips: Sequence[Clip], names: Iterable[str] | None = None) -> tuple[Clip, ...]:
    """The named clips, each of which must have its video; without names, all that have one."""
    if names is None:
        found = tuple(clip for clip in clips if clip.video)
        if not found:
            raise SalzooError(f"None of the {len(clips)} clips in this split has its video file.")
        return found
    by_name = {clip.name: clip for clip in clips}
    for name in (wanted := sorted(set(names))):
        if name not in by_name:
            raise unknown("video", name, by_name, "in this split")
        by_name[name].require_video()
    return tuple(by_name[name] for name in wanted)


def footage_notes(clips: Iterable[Clip]) -> tuple[str, ...]:
    """What must be said wherever these clips' frames are given to a model."""
    if hdr := [clip.name for clip in clips if clip.info.hdr]:
        return (f"HDR footage, which models see without tone mapping, paler than viewers did: {some(hdr)}.",)
    return ()


def _folder(path: str | Path) -> Path:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise SalzooError(f"{folder} is not a folder.")
    return folder.resolve()
