"""The LEDOV frames on which temporal effects matter, as Tangemann et al. (ECCV 2020) chose them."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

import salzoo
from salzoo import Clip

_HZ = 30
_SLACK_FRAMES = 3


class MetaBenchmark(Mapping[str, Sequence[int]]):
    """Frames by clip, for validation and test clips that have their video. Fetched when first looked at."""

    def __init__(self, clips: Sequence[Clip], companion: Callable[[str], Path]) -> None:
        self._clips = [clip for clip in clips if clip.video and clip.split in ("val", "test")]
        self._companion = companion

    @cached_property
    def _frames(self) -> dict[str, list[int]]:
        masks: dict[str, dict[int, bool]] = {}
        for split in sorted({clip.split for clip in self._clips}, key=str):
            masks |= _read_masks(self._companion(f"meta-{split}"))
        return {clip.name: _own_frames(clip, masks.get(clip.name, {})) for clip in self._clips}

    def __getitem__(self, name: str) -> Sequence[int]:
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)


def _read_masks(path: Path) -> dict[str, dict[int, bool]]:
    masks: dict[str, dict[int, bool]] = defaultdict(dict)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                masks[row["video"]][int(row["frame"])] = row["mask"] == "True"
    except (KeyError, TypeError, ValueError) as error:
        raise salzoo.SalzooError(f"{path} is not a table of video, frame and mask: {error!r}") from error
    return masks


def _own_frames(clip: Clip, mask: Mapping[int, bool]) -> list[int]:
    """The frames whose middle falls in a chosen frame of the 30 Hz copy.

    That copy starts when the file does, so it is longer where the picture starts late.
    """
    edges = (clip.info.lead + clip.info.edges()) * _HZ
    if abs(len(mask) - edges[-1]) > _SLACK_FRAMES:
        salzoo.notify(
            f"Warning: the meta-benchmark covers {len(mask) / _HZ:.2f} s of {clip.name}, whose video lasts "
            f"{edges[-1] / _HZ:.2f} s, so its frames there may be shifted."
        )
    middles = np.floor((edges[:-1] + edges[1:]) / 2 + 1e-6).astype(int)
    return [frame for frame, middle in enumerate(middles.tolist()) if mask.get(middle)]
