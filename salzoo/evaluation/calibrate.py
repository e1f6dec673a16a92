"""Fits a model's calibration on videos other than the one scored."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from salzoo.core.console import progress
from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, home, lock, read_json, write_json, written_since
from salzoo.data.dataset import Clip
from salzoo.evaluation.plan import Plan
from salzoo.models.kinds import ObjectModel
from salzoo.models.run import Model, predict_together
from salzoo.results.identity import VideoIdentity
from salzoo.scoring.calibration import GRID_WIDTH, Calibration, Calibrations, fit_calibration, to_grid
from salzoo.scoring.centerbias import grid_shape, histogram
from salzoo.scoring.statistics import spread

_SAMPLE_FRAMES = 240
_FOLDS = 4


def calibrations(plan: Plan, model: Model, sigma: float | None) -> Calibrations:
    """The model's calibrations, from the store or fitted now."""
    if model.resolved not in plan.fits:
        fit = _fit if isinstance(model.resolved, ObjectModel) else _stored
        plan.fits[model.resolved] = fit(plan, model, sigma)
    return plan.fits[model.resolved]


def _stored(plan: Plan, model: Model, sigma: float | None) -> Calibrations:
    def path() -> Path:
        return home("results") / "calibrations" / f"{plan.identity(model.resolved, []).key}.json"

    with lock(digest("calibration", model.resolved.fingerprint, plan.split.key)):
        found = read_json(path(), Calibrations) if written_since(path(), plan.request.since) else None
        if found is None:
            found = _fit(plan, model, sigma)
            write_json(path(), found)  # which may have moved, now that it is known what the model reads
    return found


def _fit(plan: Plan, model: Model, sigma: float | None) -> Calibrations:
    clips = plan.calibration_clips(model.resolved)
    training = {clip.name for clip in plan.split.training_clips}
    groups = [] if clips[0].name in training else sorted({clip.footage for clip in clips})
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
            model.resolved.note_inputs(clip.name, plan.identity(model.resolved, []).task(VideoIdentity.of(clip)))
            advance(1)

    def without(fold: int) -> Calibration:
        kept = [sample for clip, sample in zip(clips, samples, strict=True) if folds.get(clip.footage) != fold]
        return fit_calibration(*map(torch.cat, zip(*kept, strict=True)))

    return Calibrations(tuple(map(without, range(min(len(groups), _FOLDS) or 1))), folds)


def _sample(
    plan: Plan, model: Model, sigma: float | None, clip: Clip, shape: tuple[int, int], n: int
) -> tuple[Tensor, Tensor]:
    """The raw maps and the gaze counts of frames spread over the clip."""
    gaze = clip.require_gaze()
    with_gaze = np.unique(gaze.frame)
    frames = with_gaze[spread(len(with_gaze), n)].tolist()
    with clip.open_video(plan.split.centerbias(clip, sigma)) as video:
        batches = predict_together([model], video, frames, plan.is_static(model.resolved))
        maps = [to_grid(batch.raw_maps()[0], shape).cpu() for (batch,) in batches]
    counts = np.stack([histogram([replace(clip, gaze=gaze.on([frame]))], shape) for frame in frames])
    return torch.stack(maps), torch.from_numpy(counts).float()
