"""Where `predict` writes: what `-o` means, which outputs are still to be made, and how each is put in place."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from salzoo.core.errors import SalzooError, some, unknown
from salzoo.core.files import atomic
from salzoo.data.probe import IMAGE_SUFFIXES
from salzoo.export.inputs import Excerpt, Input
from salzoo.export.receipts import Origin, deliver, read_receipts, require_ours, same_predictions
from salzoo.models.kinds import ResolvedModel

GREY_VIDEO = "grey-mp4"
FORMATS = ("npz", "png", "jpg", "mp4", GREY_VIDEO)
OVERLAYS = ("jpg", "mp4")
"""The formats that show the footage, with all models side by side."""
_IMAGES = ("png", "jpg")
_FOR_PICTURES = {"mp4": "jpg", GREY_VIDEO: "png"}
"""What a picture gets in place of each format that is a video."""
_BY_SUFFIX = {".npz": "npz", ".png": "png", ".jpg": "jpg", ".jpeg": "jpg", ".mp4": "mp4"}
_FILE_SUFFIX = re.compile(r"\.\d?[a-z][a-z\d]*")
"""An ending such as `.pdf` or `.3gp`, and not that of `lr-0.5`."""


@dataclass(frozen=True, eq=False)
class Output:
    """One file, or one video's images."""

    excerpt: Excerpt
    models: tuple[ResolvedModel, ...]
    path: Path
    format: str
    folder: Path | None = None
    """Where its receipt is kept; None for a file that the user named, which is simply replaced."""

    @property
    def is_one_image(self) -> bool:
        """Whether `path` is an image file, and not a folder of them."""
        return self.format in _IMAGES and (self.excerpt.is_picture or self.folder is None)

    def image_path(self, scratch: Path, frame: int) -> Path:
        """Where a frame's image goes while the output is made at `scratch`."""
        if self.is_one_image:
            return scratch
        scratch.mkdir(exist_ok=True)
        return scratch / f"{frame + 1:04d}.{self.format}"

    @property
    def name(self) -> str:
        """Within its folder."""
        return "." if self.path == self.folder else self.path.name


@dataclass(frozen=True)
class Destination:
    """What `-o` and `--format` mean."""

    path: Path
    format: str | None
    """None for a folder that gets the input's default."""
    is_file: bool

    @classmethod
    def of(cls, output: str | os.PathLike[str], format: str | None) -> "Destination":
        """A file if the name has a suffix. A folder has none, exists already, or ends in a slash."""
        text = os.fspath(output)
        if not text or "\0" in text:
            raise SalzooError(f"Cannot write {text!r}: that is no path.")
        path = Path(text).expanduser()
        suffix = "" if path.is_dir() or text.endswith(("/", os.sep)) else path.suffix.lower()
        if format is not None and format not in FORMATS:
            raise unknown("format", format, FORMATS)
        if blocking := next((parent for parent in path.absolute().parents if parent.is_file()), None):
            raise SalzooError(f"Cannot write {path}: {blocking} is a file.")
        if suffix in _BY_SUFFIX:
            if format and _suffix(format) != _BY_SUFFIX[suffix]:
                raise SalzooError(f"--format {format} does not fit the name {path.name}.")
            return cls(path, format or _BY_SUFFIX[suffix], is_file=True)
        if path.is_file():
            raise SalzooError(f"Cannot write the folder {path}: it is a file, and not a .npz, .png, .jpg or .mp4.")
        if _FILE_SUFFIX.fullmatch(suffix):
            raise SalzooError(
                f"Cannot write {path}: the output is a .npz, .png, .jpg or .mp4 file, or a folder."
                f" For a folder of that name, write {path}/"
            )
        return cls(path, format, is_file=False)

    @property
    def wants_video(self) -> bool:
        """Whether it can hold many images only as the frames of a video."""
        return self.format in _FOR_PICTURES or (self.is_file and self.format == "npz")

    def format_for(self, given: Input) -> str:
        """The format asked for, or else the default for that input."""
        return self.format or ("npz" if given.dataset else "png")

    def outputs(self, given: Input, excerpts: Sequence[Excerpt], models: Sequence[ResolvedModel]) -> list[Output]:
        """Models share an overlay, and otherwise get a folder each."""
        self._require_apart(given)
        format = self.format_for(given)
        if self.is_file:
            self._require_fit(given, excerpts, models)
            return [Output(excerpt, tuple(models), self.path, format) for excerpt in excerpts]
        folders = {self.path: tuple(models)}
        if len(models) > 1 and format not in OVERLAYS:
            folders = {self.path / re.sub(r"[^\w.-]+", "-", model.label): (model,) for model in models}
            if len(folders) < len({model.label for model in models}):
                raise SalzooError(f"Two of {some(c.label for c in models)} would share a folder. Export them apart.")
        return [
            _output_in(folder, excerpt, own, format, flat=given.is_one_video)
            for excerpt in excerpts
            for folder, own in folders.items()
        ]

    def _require_apart(self, given: Input) -> None:
        """Only a subfolder of loose videos and pictures may take outputs, since its receipts tell them from inputs."""
        path = self.path.resolve()
        for folder in given.folders:
            if path == folder or (path.is_relative_to(folder) and (given.dataset or self.is_file)):
                raise SalzooError(f"{self.path} lies in {folder}, where it would be read as input. Write elsewhere.")

    def _require_fit(self, given: Input, excerpts: Sequence[Excerpt], models: Sequence[ResolvedModel]) -> None:
        """Refuse what one file cannot hold."""
        to_folder = f"write -o DIR --format {self.format}"
        if given.size > 1:
            kind = "picture" if given.pictures else "video"
            advice = "Choose one with --videos, or" if given.dataset else "For all of them,"
            raise SalzooError(f"{self.path} holds one {kind}, and there are {given.size}. {advice} {to_folder}.")
        if len(models) > 1 and self.format not in OVERLAYS:
            raise SalzooError(f"{self.path} holds one model. For several, {to_folder}.")
        for excerpt in excerpts:
            if self.format in _IMAGES and (count := len(excerpt.frames)) > 1:
                raise SalzooError(
                    f"{self.path} holds one frame, and there are {count}. Choose one with --frames, or {to_folder}."
                )
            if self.format in _FOR_PICTURES and excerpt.is_picture:
                what, instead = "overlay" if self.format in OVERLAYS else "map", _FOR_PICTURES[self.format]
                raise SalzooError(
                    f"{excerpt.clip.name} is a picture. For its {what}, write -o {self.path.stem}.{instead}"
                )


def _output_in(folder: Path, excerpt: Excerpt, models: tuple[ResolvedModel, ...], format: str, flat: bool) -> Output:
    """With `flat`, a video's images lie directly in the folder."""
    name = excerpt.clip.name
    if Path(name).name != name or name in ("", ".."):
        raise SalzooError(f"The video name '{name}' cannot be a file's name.")
    if excerpt.is_picture:
        format = _FOR_PICTURES.get(format, format)
    if format in _IMAGES and not excerpt.is_picture:
        return Output(excerpt, models, folder if flat else folder / name, format, folder)
    return Output(excerpt, models, folder / f"{name}.{_suffix(format)}", format, folder)


def _suffix(format: str) -> str:
    return "mp4" if format == GREY_VIDEO else format


def spare_inputs(outputs: Iterable[Output], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that is read, or into a folder that is."""
    read = {path.resolve() for path in inputs}
    for output in outputs:
        path = output.path.resolve()
        if clash := read & {path, *path.parents}:
            raise SalzooError(f"Cannot write {output.path}: {clash.pop()} is an input.")


def to_write(outputs: Sequence[Output], origins: Sequence[Origin]) -> list[Output]:
    """Of one folder's outputs, those that are not there yet. It refuses to replace, or mix with, another's work."""
    folder = outputs[0].folder
    assert folder is not None
    found, ours = read_receipts(folder), {output.name: own for output, own in zip(outputs, origins, strict=True)}
    intact = {name: set(receipt.intact(folder)) for name, receipt in found.items()}
    held = {name: receipt.origin for name, receipt in found.items() if intact[name]}
    for name, earlier in held.items():
        now, place = ours.get(name), folder / name
        if earlier is None:
            fault = f"{place} holds salzoo's output of unknown origin"
        elif earlier.maker != origins[0].maker and (now is None or earlier.models != now.models):
            fault = f"{place} holds predictions from other models, weights or settings"
        elif now and not now.has_video_of(earlier):
            fault = f"{place} holds predictions for another video or picture"
        else:
            continue
        raise SalzooError(f"{fault}. Nothing was replaced. Write to another folder, or delete that.")
    missing = []
    for output, origin in zip(outputs, origins, strict=True):
        own, earlier = intact.get(output.name, set()), held.get(output.name)
        require_ours(_occupants(output.path), own)
        is_there = earlier and same_predictions(earlier, origin) and earlier.frames == origin.frames
        if not is_there or len(own) < len(found[output.name].files):
            missing.append(output)
    return missing


@contextmanager
def scratch_for(output: Output, origin: Callable[[], Origin]) -> Iterator[Path]:
    """Where to make the file, or the folder of images. It moves into place only if the block succeeds."""
    if output.folder is None:
        with atomic(output.path) as scratch:
            yield scratch
        return
    output.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=output.folder) as temporary:
        scratch = Path(temporary) / "output"
        yield scratch
        parts = sorted(scratch.iterdir()) if scratch.is_dir() else [scratch]
        files = {(output.name / part.relative_to(scratch)).as_posix(): part for part in parts}
        deliver(output.folder, output.name, files, origin())


def _occupants(path: Path) -> list[Path]:
    """What would be replaced, or taken for part of the output."""
    if path.is_dir():
        return [p for p in path.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return [path]
