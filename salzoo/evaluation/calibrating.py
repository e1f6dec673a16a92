"""Fits a model's calibration on frames other than those that it will be scored on."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import torch
from torch import Tensor

from salzoo.core.errors import SalzooError
from salzoo.core.files import lock, read_json, write_json
from salzoo.core.home import home
from salzoo.core.progress import progress
from salzoo.data.dataset import Clip
from salzoo.data.video import Video
from salzoo.evaluation.plan import Plan, video_of
from salzoo.evaluation.study import gaze_of
from salzoo.models.running import Model, predict_together
from salzoo.scoring.calibration import GRID_WIDTH, Calibration, fit_calibration, to_grid
from salzoo.scoring.centerbias import grid_shape, histogram

_SAMPLE_FRAMES = 240
_FOLDS = 4


class Calibrations(msgspec.Struct, frozen=True):
    """One fit for each fold of the videos."""

    fits: tuple[Calibration, ...]
    folds: dict[str, int]
    """For each group of footage in the sample, the fit that left it out."""

    def of(self, clip: Clip) -> Calibration:
        """A fit that saw nothing of this clip. Any will do for a clip that was not in the sample."""
        return self.fits[self.folds.get(_group(clip), 0)]


def calibrations(plan: Plan, model: Model, sigma: float | None) -> Calibrations:
    """From the store, or fitted now."""
    key = plan.calibration_key(model.choice)
    path = home("results") / "calibrations" / f"{key}.json"
    with lock(key):
        found = read_json(path, Calibrations)
        if found is None:
            found = _fit(plan, model, sigma)
            write_json(path, found)
    return found


def _fit(plan: Plan, model: Model, sigma: float | None) -> Calibrations:
    clips = plan.calibration_clips(model.choice)
    training = {clip.name for clip in plan.study.training_clips}
    groups = [] if clips[0].name in training else sorted({_group(clip) for clip in clips})
    if len(groups) == 1:
        raise SalzooError(
            f"Calibrating {model.label} needs its maps for a second, unrelated video with gaze, since the points"
            " scored cannot be used. With --no-calibrate, the maps are scored as they are."
        )
    folds = {group: index % _FOLDS for index, group in enumerate(groups)}
    shape, samples = grid_shape(clips, GRID_WIDTH), []
    with progress(f"Calibrating {model.label}", len(clips), "videos") as advance:
        for clip in clips:
            samples.append(_sample(plan, model, sigma, clip, shape, _SAMPLE_FRAMES // len(clips)))
            advance(1)

    def without(fold: int) -> Calibration:
        kept = [sample for clip, sample in zip(clips, samples, strict=True) if folds.get(_group(clip)) != fold]
        return fit_calibration(*map(torch.cat, zip(*kept, strict=True)))

    return Calibrations(tuple(map(without, range(min(len(groups), _FOLDS) or 1))), folds)


def _sample(
    plan: Plan, model: Model, sigma: float | None, clip: Clip, shape: tuple[int, int], n: int
) -> tuple[Tensor, Tensor]:
    """Raw maps and gaze counts of frames spread over the clip."""
    gaze = gaze_of(clip)
    frames = _evenly(np.unique(gaze.frame).tolist(), n)
    with Video.open(video_of(clip), clip.name, plan.study.centerbias(clip, sigma)) as video:
        batches = predict_together([model], video, frames, plan.is_static(model.choice))
        maps = [to_grid(batch.raw_maps()[0], shape).cpu() for (batch,) in batches]
    counts = np.stack([histogram([replace(clip, gaze=gaze.on([frame]))], shape) for frame in frames])
    return torch.stack(maps), torch.from_numpy(counts).float()


def _evenly(frames: Sequence[int], n: int) -> list[int]:
    return sorted({frames[int((index + 0.5) * len(frames) / n)] for index in range(n)})


def _group(clip: Clip) -> str:
    return clip.group or clip.name
