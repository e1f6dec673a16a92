"""What is to be read, and what reading it found besides the gaze."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from salzoo.data.folder.listing import FolderFile
from salzoo.data.folder.settings import Settings
from salzoo.data.folder.sources import Source, choose
from salzoo.data.folder.splits import lists_splits
from salzoo.data.folder.videos import Videos


@dataclass(frozen=True)
class Plan:
    """The part that each file of a listing plays."""

    settings: Settings
    videos: Videos
    gaze: list[Source]
    split_lists: list[Source]
    partial: bool


class Findings(msgspec.Struct, frozen=True):
    """Cached beside the gaze."""

    splits: dict[str, list[str]]
    """By video, every split that a file puts it in."""
    without_video: list[str]
    notes: list[str]


def make_plan(files: Sequence[FolderFile], settings: Settings, partial: bool) -> Plan:
    """Reads headers at most."""
    videos = Videos(files, settings.videos)
    gaze, others = choose(files, videos, settings)
    return Plan(settings, videos, gaze, [s for s in others if lists_splits(s, videos, settings)], partial)
