"""A dataset as the evaluator sees it, and what a dataset plugin is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from salzoo.core.errors import SalzooError, unknown
from salzoo.core.specs import DatasetSpec
from salzoo.data.gaze import Gaze
from salzoo.data.probe import VideoInfo

TRAIN, ALL = "train", "all"


@dataclass(frozen=True)
class Clip:
    """One video and the gaze on it."""

    name: str
    info: VideoInfo
    gaze: Gaze | None
    """None if it is withheld."""
    video: Path | None
    """A file or a folder of numbered images. Without one, the gaze still counts towards the baselines."""
    split: str | None = None
    group: str | None = None
    """Shared by clips of related footage, which cross-validation keeps together."""
    empirical_maps: Path | None = None
    """The dataset's own blurred gaze maps, as numbered images, for a protocol that scores against them."""


@dataclass(frozen=True)
class Dataset:
    """Clips with gaze. Names are unique across splits."""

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

    def default_split(self) -> str:
        """`val`, else `test` if it has gaze, else all videos."""
        with_gaze = {clip.split for clip in self.clips if clip.gaze is not None}
        return next((split for split in ("val", "test") if split in with_gaze), ALL)

    def split(self, name: str) -> tuple[Clip, ...]:
        """The clips of one split, by name."""
        clips = sorted((clip for clip in self.clips if name in (ALL, clip.split)), key=lambda clip: clip.name)
        if not clips:
            raise unknown(f"split of {self.name}", name, {ALL} | {c.split for c in self.clips if c.split})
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
        """What matches in `root` or in a folder directly under it, since archives often unpack into one."""
        if self.root is None:
            return []
        found = (path.relative_to(self.root) for glob in (pattern, f"*/{pattern}") for path in self.root.glob(glob))
        return sorted(self.root / p for p in found if not any(s.startswith((".", "__MACOSX")) for s in p.parts))

    def not_found(self, layout: str) -> SalzooError:
        """The error for a folder without the dataset's files. `layout` shows what is expected."""
        name = self.spec.name
        return SalzooError(f"{self.root} does not look like {name}: expected {layout}, in it or one folder down.")


def video_names(videos: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """From one name or any collection of them. None means all."""
    if videos is None:
        return None
    if names := (videos,) if isinstance(videos, str) else tuple(map(str, videos)):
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
            raise unknown("video of this split", name, by_name)
        if not by_name[name].video:
            raise SalzooError(f"The video file of '{name}' is missing.")
    return tuple(by_name[name] for name in wanted)
