"""What `predict` was given to watch: one video, or the clips of a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from salzoo.core.errors import SalzooError
from salzoo.core.progress import notify
from salzoo.data.dataset import Clip, Dataset, with_video
from salzoo.data.opening import load_dataset, registered
from salzoo.data.probe import IMAGE_SUFFIXES, VIDEO_SUFFIXES, probe
from salzoo.data.video import Grid
from salzoo.evaluation.fitted import require_expected, split_baselines
from salzoo.evaluation.request import every_nth
from salzoo.evaluation.study import Study
from salzoo.scoring.protocols import find_protocol


@dataclass(frozen=True)
class Selection:
    """The frames wanted of one clip."""

    clip: Clip
    frames: Sequence[int]
    span: range
    """The stretch that they stand for, which an overlay plays."""


@dataclass(frozen=True)
class Source:
    """Clips that all have their video."""

    clips: tuple[Clip, ...]
    dataset: Dataset | None = None
    split: str | None = None
    folder: Path | None = None
    """The folder that was named, all of which is read as input."""

    @cached_property
    def study(self) -> Study | None:
        """What gives the centre bias: the split as it is scored, or, if its gaze is withheld, the default one."""
        if self.dataset is None:
            return None
        splits = (split for split in (self.split, self.dataset.default_split()) if split)
        scored = next((split for split in splits if any(clip.gaze for clip in self.dataset.split(split))), None)
        return Study(self.dataset, scored, find_protocol("salzoo")) if scored else None

    def centerbias(self, clip: Clip) -> Grid | None:
        """The same that `salzoo run` gives a model."""
        if self.study is None:
            return None
        baselines = split_baselines(self.study)
        require_expected(self.study, baselines)
        return self.study.centerbias(clip, baselines.sigma)


def open_source(source: str | Path, data: str | Path | None, split: str | None, videos: Sequence[str] | None) -> Source:
    """A video file, a folder of numbered images, a study's folder, or a dataset's name."""
    path = Path(source).expanduser()
    named = not path.is_file() and path.suffix.lower() not in VIDEO_SUFFIXES and registered(source)
    if not named and (not path.is_dir() or _holds_frames(path)):
        if (data, split, videos) != (None, None, None):
            raise SalzooError(f"--data, --split and --videos are for a dataset, and {source} is a single video.")
        folder = path.resolve() if path.is_dir() else None
        return Source((Clip(folder.name if folder else path.stem, probe(path), None, path),), folder=folder)
    dataset = load_dataset(source, data=data, split=split, videos=videos)
    split = split or dataset.default_split()
    return Source(with_video(dataset.split(split), videos), dataset, split, None if named else path.resolve())


def with_gaze(source: Source) -> Source:
    """A single video gets its viewers' gaze if it lies under the `videos` of a study."""
    video = source.clips[0].video
    if source.dataset or video is None:
        return source
    study = next((folder.parent for folder in video.absolute().parents[:2] if folder.name == "videos"), None)
    if study is None or not (any(study.glob("gaze*")) or (study / "dataset.yaml").exists()):
        return source
    try:
        clips = tuple(clip for clip in load_dataset(study).clips if clip.video and clip.video.samefile(video))
    except SalzooError:
        notify(f"No gaze is drawn, since {study} cannot be read as a study. `salzoo check` on it says why.")
        return source
    return replace(source, clips=clips[:1] or source.clips)


def select(clips: Sequence[Clip], frames: Iterable[int] | None, every: int) -> list[Selection]:
    """Every Nth of the frames asked for, which each clip must have."""
    given = None if frames is None else sorted({int(frame) for frame in frames})
    if given == []:
        raise SalzooError("Name at least one frame.")
    selections = []
    for clip in clips:
        numbers = given or range(clip.info.n_frames)
        if wrong := [frame for frame in (numbers[0], numbers[-1]) if not 0 <= frame < clip.info.n_frames]:
            raise SalzooError(f"{clip.name} has frames 0 to {clip.info.n_frames - 1}; frame {wrong[0]} was asked for.")
        kept = every_nth(len(numbers), every)
        selections.append(
            Selection(clip, numbers[kept.start : kept.stop : kept.step], range(numbers[0], numbers[-1] + 1))
        )
    return selections


def _holds_frames(folder: Path) -> bool:
    """A study may have a stray picture too, but has videos, or folders of them, beside it."""
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    images = sum(path.suffix.lower() in IMAGE_SUFFIXES for path in paths)
    return images > 0 and not any(path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES for path in paths)
