"""Fits a split's centre bias and gold standard, and evaluates them at each video's gaze."""

from collections.abc import Mapping, Sequence

import numpy as np

from salzoo.data.dataset import Clip
from salzoo.data.gaze import Floats, Gaze, Ints
from salzoo.evaluation.records import Baselines, Record
from salzoo.evaluation.study import Study, gaze_of
from salzoo.scoring.centerbias import fit_sigma
from salzoo.scoring.density import grid_at, pixels
from salzoo.scoring.gold import Probe, fit_gold
from salzoo.scoring.kde import Crowd, Points
from salzoo.scoring.mixture import GoldParameters

SAMPLE_POINTS = 8000
"""About as many gaze points, in whole frames spread evenly over the split, choose the gold standard."""


def fit_baselines(study: Study) -> Baselines:
    """Fit to the whole split, whichever of its videos are at hand."""
    sigma = fit_sigma(study.prior_clips, study.shape) if study.has_centerbias else None
    priors = [values for clip in study.clips if (values := _centerbias_ll(study, sigma, clip)) is not None]
    centerbias_ll = float(np.concatenate(priors).mean()) if priors else None
    tables = [gaze_of(clip) for clip in study.clips]
    if any(gaze.subject is None for gaze in tables) or all(len(gaze.subjects) < 2 for gaze in tables):
        return Baselines(sigma, centerbias_ll, None, None)
    sample = [
        _probe(study, sigma, clip, gaze.on(frames))
        for clip, gaze, frames in zip(study.clips, tables, _sampled_frames(tables), strict=True)
        if len(frames)
    ]
    return Baselines(sigma, centerbias_ll, fit_gold(sample, neighbours=True), fit_gold(sample, neighbours=False))


def baseline_record(study: Study, baselines: Baselines, clip: Clip) -> Record:
    """A video's gaze, with each baseline's LL at every point."""
    gaze = gaze_of(clip)
    points: dict[str, np.ndarray] = {"frame": gaze.frame.astype(np.int32), "x": gaze.x, "y": gaze.y}
    if gaze.subject is not None:
        points["subject"] = np.array(gaze.subjects)[gaze.subject]
    lls = {"centerbias": _centerbias_ll(study, baselines.sigma, clip)}
    if baselines.gold and baselines.frame_gold:
        probe = _probe(study, baselines.sigma, clip, gaze)
        lls |= {
            "gold": np.log2(probe.density(baselines.gold)),
            "frame_gold": np.log2(probe.density(baselines.frame_gold)),
        }
    stored = {name: values.astype(np.float32) for name, values in lls.items() if values is not None}
    return Record({"frame": np.unique(gaze.frame)}, points | stored)


def gold_with_model(
    study: Study, sigma: float | None, records: Mapping[str, Record]
) -> tuple[GoldParameters, dict[str, Record]]:
    """The per-frame gold standard with a model as its fourth component, from that model's records by video."""
    clips = [clip for clip in study.clips if clip.name in records]
    tables = [gaze_of(clip).on(records[clip.name].numbers) for clip in clips]
    model = [2.0 ** records[clip.name].points["ll"].astype(np.float64) for clip in clips]
    sample = [
        _probe(study, sigma, clip, gaze.on(frames), values[np.isin(gaze.frame, frames)])
        for clip, gaze, values, frames in zip(clips, tables, model, _sampled_frames(tables), strict=True)
        if len(frames)
    ]
    gold = fit_gold(sample, neighbours=False)
    lls = (np.log2(_probe(study, sigma, *each).density(gold)) for each in zip(clips, tables, model, strict=True))
    return gold, {
        clip.name: Record({"frame": records[clip.name].numbers}, {"frame_gold": ll.astype(np.float32)})
        for clip, ll in zip(clips, lls, strict=True)
    }


def _centerbias_ll(study: Study, sigma: float | None, clip: Clip) -> Floats | None:
    grid = study.centerbias(clip, sigma)
    return None if grid is None else np.log2(grid_at(grid, clip.info, *pixels(gaze_of(clip))))


def _probe(study: Study, sigma: float | None, clip: Clip, queries: Gaze, model: Floats | None = None) -> Probe:
    return Probe.at(Crowd(gaze_of(clip), clip.info), Points.of(queries), study.centerbias(clip, sigma), model)


def _sampled_frames(tables: Sequence[Gaze]) -> list[Ints]:
    frames = [np.unique(gaze.frame) for gaze in tables]
    starts = np.cumsum([0, *map(len, frames)])
    n = min(starts[-1], max(round(starts[-1] * SAMPLE_POINTS / sum(map(len, tables))), 64))
    jitter = np.random.RandomState(0).uniform(size=n)  # so that the sample cannot fall in step with clip lengths
    chosen = np.unique(((np.arange(n) + jitter) * starts[-1] / n).astype(np.int64))
    return [
        own[chosen[(chosen >= start) & (chosen < start + len(own))] - start]
        for own, start in zip(frames, starts, strict=False)
    ]
