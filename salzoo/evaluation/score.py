"""Predicts and scores a plan's videos. Processes that run the same plan share the videos through locks."""

import itertools
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import IO

import numpy as np
import torch
from filelock import Timeout
from torch import Tensor

from salzoo.core.console import Advance, progress
from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, home, lock
from salzoo.core.process import keeping_freed_memory, true_float32
from salzoo.data.decode import decode_grey
from salzoo.data.probe import VideoInfo, probe
from salzoo.evaluation.calibrate import calibrations
from salzoo.evaluation.plan import Plan, Task
from salzoo.models.interface import DensityBatch
from salzoo.models.kinds import ObjectModel
from salzoo.models.load import load_models
from salzoo.models.run import Model, predict_together
from salzoo.results.identity import VideoIdentity
from salzoo.results.store import THUMBNAIL_CELLS, Record
from salzoo.scoring.calibration import Calibration, to_grid
from salzoo.scoring.density import Density
from salzoo.scoring.protocols import MAP_METRICS
from salzoo.scoring.scorer import SCORERS, DeviceGaze, GazeBatch, Scorer, Target

SLOW_HINT = "This will take over an hour. For a quicker estimate, score every tenth frame with --every 10."
_BATCH_CELLS = 1 << 24


def work(plan: Plan, tasks: Sequence[Task], sigma: float | None) -> None:
    """Score what is missing of those videos. It returns once they are all done, here or elsewhere."""
    needed = {model for task in tasks for model in plan.missing(task)}
    options, total = plan.request.options, sum(len(task.frames) for task in tasks)
    models = load_models(
        [model for model in plan.models if model in needed], plan.device, options.precision, fast=plan.fast
    )
    hint = SLOW_HINT if options.every == 1 else ""
    with keeping_freed_memory(), progress("Scoring", total, "frames", hint) as advance:
        taken = [task for task in tasks if not _attempt(plan, task, models, sigma, advance, wait=False)]
        for task in taken:
            _attempt(plan, task, models, sigma, advance, wait=True)


def _attempt(
    plan: Plan, task: Task, models: Sequence[Model], sigma: float | None, advance: Advance, wait: bool
) -> bool:
    """Score one video, or return False if another process holds it."""
    fingerprints = [model.fingerprint for model in plan.models]
    name = digest(fingerprints, task.clip.name, task.identity, plan.split.key, plan.request.options.static)
    is_shared = not any(isinstance(model, ObjectModel) for model in plan.models)
    try:
        held = lock(name).acquire(blocking=wait) if is_shared else nullcontext()
    except Timeout:
        return False
    with held:
        missing = [model for model in models if plan.stored_key(model.resolved, task) is None]
        for _, alike in itertools.groupby(missing, lambda model: plan.is_static(model.resolved)):
            _score_video(plan, task, list(alike), sigma, advance)
    return True


def _score_video(plan: Plan, task: Task, models: Sequence[Model], sigma: float | None, advance: Advance) -> None:
    """Store each model's record. Nothing is stored unless the video is scored to its end."""
    clip = task.clip
    scorer = video_scorer(plan, task, plan.metrics.union(*(plan.stored_metrics(m.resolved, task) for m in models)))
    gaze = clip.require_gaze().on(task.frames)
    on_device = DeviceGaze(gaze, scorer.device)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=home("results")) as scratch:
        thumbnails = [Path(scratch, str(index)) for index in range(len(models))]
        with ExitStack() as stack, torch.no_grad(), true_float32():
            recorders = [
                _Recorder(
                    task, len(gaze), stack.enter_context(path.open("wb")), *_calibration(plan, task, model, sigma)
                )
                for model, path in zip(models, thumbnails, strict=True)
            ]
            video = stack.enter_context(clip.open_video(plan.split.centerbias(clip, sigma)))
            predictions = predict_together(models, video, task.frames.tolist(), plan.is_static(models[0].resolved))
            images, done = empirical_maps(task), 0
            for batches in _batched(_counted(predictions, advance), scorer.batch_size):
                n = len(batches[0].log_density)
                points = on_device.batch(slice(done, done + n))
                target = scorer.target(points, torch.stack(list(itertools.islice(images, n))) if images else None)
                for recorder, batch in zip(recorders, batches, strict=True):
                    recorder.add(scorer, target, points, batch)
                done += n
        if VideoIdentity.of(clip, task.frames) != task.identity:
            raise SalzooError(f"{clip.require_video()} changed during the run. Repeat it.")
        for model, recorder, path in zip(models, recorders, thumbnails, strict=True):
            plan.keep(model.resolved, task, recorder.record(), path)


def _calibration(plan: Plan, task: Task, model: Model, sigma: float | None) -> tuple[Calibration | None, bool]:
    """The model's calibration for this video, if any, and whether all metrics see it."""
    how = plan.calibration(model.resolved)
    return (calibrations(plan, model, sigma).of(task.clip.footage), how.scope == "all") if how else (None, False)


def _counted(predictions: Iterator[list[DensityBatch]], advance: Advance) -> Iterator[list[DensityBatch]]:
    """Count frames as they are predicted, since a slow network takes many minutes to fill a batch."""
    for prediction in predictions:
        advance(1)
        yield prediction


def _batched(predictions: Iterator[list[DensityBatch]], most: int) -> Iterator[list[DensityBatch]]:
    """Join each model's single frames into batches. Grids larger than the picture make smaller batches."""
    for first in predictions:
        size = min(most, _BATCH_CELLS // max(own.log_density.numel() for own in first))
        frames = [first, *itertools.islice(predictions, max(size - 1, 0))]
        yield [
            DensityBatch(torch.cat([one.log_density for one in own]), torch.cat([one.log_normaliser for one in own]))
            for own in zip(*frames, strict=True)
        ]


class _Recorder:
    """Scores one model's frames, and keeps the values on the device. Thumbnails go straight to disk."""

    def __init__(
        self, task: Task, n_points: int, thumbnails: IO[bytes], calibration: Calibration | None, calibrate_all: bool
    ) -> None:
        self._numbers, self._n_points, self._done = task.frames, n_points, 0
        self._frames: dict[str, Tensor] = {}
        self._points: dict[str, Tensor] = {}
        self._grid: tuple[int, ...] = ()
        self._calibration, self._calibrate_all = calibration, calibrate_all
        self._thumbnails, self._shape = thumbnails, thumbnail_shape(task.clip.info)
        header = {"descr": "<f2", "fortran_order": False, "shape": (len(task.frames), *self._shape)}
        np.lib.format.write_array_header_1_0(thumbnails, header)

    def add(self, scorer: Scorer, target: Target, gaze: GazeBatch, batch: DensityBatch) -> None:
        """Score the next frames."""
        size, rows = (scorer.width, scorer.height), slice(self._done, self._done + len(gaze.x))
        plain = likely = Density(batch.log_density.to(scorer.device).exp(), *size)
        if self._calibration:
            likely = Density(
                torch.stack([self._calibration.apply(one) for one in batch.raw_maps().to(scorer.device)]), *size
            )
        scores = scorer.score(likely if self._calibrate_all else plain, target) | {"ll": likely.ll(gaze.x, gaze.y)}
        for name, values in scores.items():
            by_point = values.dim() == 2
            table, length = (self._points, self._n_points) if by_point else (self._frames, len(self._numbers))
            if name not in table:
                table[name] = values.new_empty(length + 1, dtype=torch.float32)  # the last is for the padding
            table[name][gaze.index if by_point else rows] = values.float()
        self._thumbnails.write(to_grid(likely.grid, self._shape).log2().half().cpu().numpy().tobytes())
        self._grid, self._done = tuple(batch.log_density.shape[1:]), rows.stop

    def record(self) -> Record:
        frames, points = (
            {n: values[:-1].cpu().numpy() for n, values in own.items()} for own in (self._frames, self._points)
        )
        if not all(np.isfinite(values).all() for values in (*frames.values(), *points.values())):
            raise SalzooError("A density holds NaN or infinity, and cannot be scored.")
        return Record({"frame": self._numbers, **frames}, points, self._grid)


def thumbnail_shape(info: VideoInfo) -> tuple[int, int]:
    """Rows and columns of the small copy of each density that analyses read."""
    scale = THUMBNAIL_CELLS / max(info.width, info.height)
    return max(round(info.height * scale), 1), max(round(info.width * scale), 1)


def negatives(plan: Plan, task: Task) -> Tensor | None:
    """sAUC's negatives for a video; None without an unrelated one."""
    others = plan.split.negatives(task.clip)
    return None if others is None else torch.from_numpy(others)


def video_scorer(plan: Plan, task: Task, metrics: Collection[str]) -> Scorer:
    """The scorer of those metrics on a video, under the plan's protocol."""
    info, split = task.clip.info, plan.split
    shuffled = negatives(plan, task) if "sauc" in metrics else None
    sigma = split.dataset.empirical_sigma * max(info.width, info.height)
    device = torch.device("cpu" if plan.device == "mps" else plan.device)  # MPS lacks float64
    ordered = tuple(metric for metric in MAP_METRICS if metric in metrics)
    return SCORERS[split.protocol.convention](info.width, info.height, sigma, shuffled, ordered, device)


def empirical_maps(task: Task) -> Iterator[Tensor] | None:
    """The dataset's own maps at the video's size, where the protocol asked for them."""
    folder = task.clip.empirical_maps
    if folder is None:
        return None
    size = task.clip.info.height, task.clip.info.width
    images = decode_grey(folder, probe(folder), task.frames.tolist())
    return (to_grid(torch.from_numpy(image.astype(np.float32)), size) for image in images)
