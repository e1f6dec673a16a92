"""Which videos a model is trained on, which tell it when to stop, and the centre bias that each is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from salzoo.core.errors import SalzooError, some
from salzoo.data.dataset import ALL, TRAIN, Clip, Dataset, with_video
from salzoo.data.opening import load_dataset
from salzoo.data.video import Grid
from salzoo.evaluation.study import Study
from salzoo.scoring.centerbias import centerbias_grid, fit_sigma, histogram
from salzoo.scoring.protocols import find_protocol
from salzoo.training.seeding import shuffled

HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Selection:
    """`study` holds the selected clips alone, so that no other gaze can reach the model."""

    study: Study
    sigma: float
    held_out: frozenset[str]

    def centerbias(self, clip: Clip | None = None) -> Grid:
        """Of the selected clips other than this one; uniform if there is none."""
        grid = self.study.centerbias(clip, self.sigma)
        return centerbias_grid(histogram([], self.study.shape) + 1, self.sigma) if grid is None else grid


def select(dataset: str | Path, data: str | Path | None, videos: Sequence[str] | None, seed: int) -> Selection:
    """The training split, or all videos of a dataset without splits; of these, `videos` if it is given."""
    whole = load_dataset(dataset, data=data, split=TRAIN, videos=videos)
    candidates = _trainable_clips(whole)
    if barred := {clip.name for clip in whole.clips} & set(videos or ()) - {clip.name for clip in candidates}:
        raise SalzooError(f"Cannot train on {some(sorted(barred))}: only videos with training gaze can be used.")
    clips = with_video(candidates, videos)
    study = Study(replace(whole, clips=clips), ALL, find_protocol("salzoo"))
    return Selection(study, fit_sigma(study.clips, study.shape), hold_out(clips, seed))


def hold_out(clips: Sequence[Clip], seed: int) -> frozenset[str]:
    """Whole groups of related footage until the share is reached. The largest group is always left to train on."""
    groups: dict[str, list[str]] = {}
    for clip in clips:
        groups.setdefault(clip.group or clip.name, []).append(clip.name)
    order = [groups[group] for group in shuffled(groups, seed, "held out")]
    order.remove(max(reversed(order), key=len))
    names: list[str] = []
    for group in order:
        if len(names) < HELD_OUT_SHARE * len(clips):
            names += group
    return frozenset(names)


def _trainable_clips(dataset: Dataset) -> list[Clip]:
    has_training_split = any(clip.split == TRAIN for clip in dataset.clips)
    if not has_training_split and (reported := dataset.default_split()) != ALL:
        raise SalzooError(f"{dataset.name} has no {TRAIN} split, and its {reported} split is kept for scoring.")
    clips = [clip for clip in dataset.split(TRAIN if has_training_split else ALL) if clip.gaze]
    if not clips:
        raise SalzooError(f"{dataset.name} has no gaze to train on.")
    return clips
