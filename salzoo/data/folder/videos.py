"""Finds a listing's videos, and the one that a label in the gaze means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from salzoo.core.errors import SalzooError, some
from salzoo.data.folder import paths
from salzoo.data.folder.errors import UnsettledError
from salzoo.data.folder.listing import FolderFile
from salzoo.data.probe import VIDEO_SUFFIXES


@dataclass(frozen=True)
class VideoFile:
    """A video of the listing."""

    name: str
    label: str
    """What the gaze calls it: the name, unless several splits use the same."""
    split: str | None
    file: FolderFile


class Videos:
    """The videos that fit `pattern`; without one, those under `videos/`, or else all."""

    def __init__(self, files: Sequence[FolderFile], pattern: str | None) -> None:
        self.all = _named(_by_pattern(files, pattern) if pattern else _by_default(files))
        self._by_key: dict[str, list[VideoFile]] = defaultdict(list)
        for video in self.all:
            for key in {_key(video.label), _key(video.name)}:
                self._by_key[key].append(video)

    def knows(self, label: str) -> bool:
        """Whether the label means any video."""
        return _key(_bare(label)) in self._by_key

    def find(self, label: str, split: str | None = None) -> VideoFile | None:
        """Letter case, leading zeros, a folder and a suffix are ignored unless they tell two videos apart."""
        found = self._by_key.get(_key(_bare(label)), [])
        if len(found) > 1:
            split = split or paths.split_among(label.split("/")[:-1])
            exact = [video for video in found if _bare(label) in (video.label, video.name)] or found
            found = exact if len(exact) == 1 else [video for video in exact if video.split == split]
            if len(found) != 1:
                raise SalzooError(f"The video '{label}' could be any of {some(v.file.name for v in exact)}.")
        return found[0] if found else None


def _bare(label: str) -> str:
    name = re.split(r"[/\\]", label)[-1]
    return paths.without_suffix(name) if paths.suffix(name) in VIDEO_SUFFIXES else name


def _key(name: str) -> str:
    number = name.removesuffix(".0")
    return str(int(number)) if number.isdecimal() else unicodedata.normalize("NFC", name).casefold()


def _is_video(file: FolderFile) -> bool:
    return file.name.endswith("/") or paths.suffix(file.name) in VIDEO_SUFFIXES


def _video(file: FolderFile, fields: dict[str, str]) -> VideoFile:
    path = PurePosixPath(file.name)
    name = fields.get("video", path.name if file.name.endswith("/") else path.stem)
    split = fields.get("split") or paths.split_among([part for part in path.parent.parts if part != name])
    return VideoFile(name, name, split and paths.split_name(split), file)


def _by_pattern(files: Sequence[FolderFile], pattern: str) -> list[VideoFile]:
    matches = ((file, paths.match(pattern, file.name)) for file in files if _is_video(file))
    return [_video(file, fields) for file, fields in matches if fields is not None]


def _by_default(files: Sequence[FolderFile]) -> list[VideoFile]:
    videos = [file for file in files if _is_video(file)]
    usual = [file for file in videos if file.name.lower().startswith("videos/")]
    found = [_video(file, {}) for file in usual or [file for file in videos if not file.name.endswith("/")]]
    folders = [PurePosixPath(video.file.name).parent.name for video in found]
    if len({video.name for video in found}) == 1 < len(found) and not paths.split_among(folders[:1]):
        return [_video(v.file, {"video": folder}) for v, folder in zip(found, folders, strict=True)]
    return found


def _named(videos: list[VideoFile]) -> list[VideoFile]:
    """Splits that each count their clips from 1 get the split in front of the name."""
    if len({(video.split, video.name) for video in videos}) > len({video.name for video in videos}):
        videos = [replace(v, name=f"{v.split}-{v.name}") if v.split else v for v in videos]
    for name, count in Counter(video.name for video in videos).items():
        if count > 1:
            same = [video.file.name for video in videos if video.name == name]
            raise UnsettledError(
                f"Several videos are named '{name}': {some(same)}.",
                f'videos: "{"{video}".join(same[0].rsplit(name, 1))}"  # the ones that were shown',
            )
    return videos
