"""Predicts and scores one video, for several models at once, and stores their records."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np
import torch
from torch import Tensor

from salzoo.core.errors import SalzooError
from salzoo.core.files import atomic
from salzoo.data.decode import decode_grey
from salzoo.data.probe import VideoInfo, content_digest, probe
from salzoo.data.video import Video
from salzoo.evaluation.plan import Plan, Task, video_of
from salzoo.evaluation.records import THUMBNAIL_CELLS, Record, thumbnails_path, write_record
from salzoo.evaluation.study import gaze_of
from salzoo.models.predictor import DensityBatch
from salzoo.models.running import Model, predict_together, true_float32
from salzoo.scoring.calibration import Calibration, to_grid
from salzoo.scoring.density import Density, pixels
from salzoo.scoring.metrics import SCORERS, Scorer, Target


@dataclass(frozen=True)
class Entrant:
    """A model, and how its maps become the density that is scored."""

    model: Model
    key: str
    calibration: Calibration | None
    calibrate_all: bool


def record_video(
    plan: Plan, task: Task, entrants: Sequence[Entrant], sigma: float | None, advance: Callable[[int], None]
) -> None:
    """Nothing is stored unless the video is scored to its end."""
    clip, scorer = task.clip, _scorer(plan, task)
    gaze = gaze_of(clip).on(task.frames)
    x, y = (values.to(scorer.device) for values in pixels(gaze))
    spans = map(slice, np.searchsorted(gaze.frame, task.frames), np.searchsorted(gaze.frame, task.frames, "right"))
    with ExitStack() as stack, torch.no_grad(), true_float32():
        video = stack.enter_context(Video.open(video_of(clip), clip.name, plan.study.centerbias(clip, sigma)))
        scratches = (stack.enter_context(atomic(thumbnails_path(entrant.key))) for entrant in entrants)
        sheets = [_Sheet(task, len(gaze), stack.enter_context(scratch.open("wb"))) for scratch in scratches]
        models, static = [entrant.model for entrant in entrants], plan.is_static(entrants[0].model.choice)
        predictions = predict_together(models, video, task.frames.tolist(), static)
        for span, batches, empirical in zip(spans, predictions, _empirical_maps(task), strict=True):
            target = scorer.target(x[span], y[span], empirical)
            for entrant, sheet, batch in zip(entrants, sheets, batches, strict=True):
                likely, scores = _scores(scorer, target, entrant, batch)
                sheet.add(span, scores | {"ll": likely.at(x[span], y[span]).log2()}, likely, batch)
            advance(1)
        if content_digest(video_of(clip)) != task.video_digest:
            raise SalzooError(f"{video_of(clip)} changed during the run. Repeat it.")
    for entrant, sheet in zip(entrants, sheets, strict=True):
        write_record(entrant.key, Record(sheet.frames, sheet.points, sheet.grid))


def _scores(scorer: Scorer, target: Target, entrant: Entrant, batch: DensityBatch) -> tuple[Density, dict[str, Tensor]]:
    """The density behind LL, and the other metrics."""
    size = scorer.width, scorer.height
    plain = Density(batch.log_density[0].to(scorer.device).exp(), *size)
    if entrant.calibration is None:
        return plain, scorer.score(plain, target)
    calibrated = Density(entrant.calibration.apply(batch.raw_maps()[0].to(scorer.device)), *size)
    return calibrated, scorer.score(calibrated if entrant.calibrate_all else plain, target)


class _Sheet:
    """Collects one model's values. Thumbnails go straight to disk, so that memory stays flat."""

    def __init__(self, task: Task, n_points: int, thumbnails: IO[bytes]) -> None:
        self.frames: dict[str, np.ndarray] = {"frame": task.frames}
        self.points: dict[str, np.ndarray] = {}
        self.grid: tuple[int, ...] = ()
        self._sizes, self._row = (len(task.frames), n_points), 0
        self._thumbnails, self._shape = thumbnails, thumbnail_shape(task.clip.info)
        header = {"descr": "<f2", "fortran_order": False, "shape": (len(task.frames), *self._shape)}
        np.lib.format.write_array_header_1_0(thumbnails, header)

    def add(self, span: slice, scores: dict[str, Tensor], density: Density, batch: DensityBatch) -> None:
        for name, values in scores.items():
            table, place = (self.points, span) if values.dim() else (self.frames, self._row)
            if name not in table:
                table[name] = np.empty(self._sizes[values.dim()], np.float32)
            table[name][place] = values.cpu().numpy()
        self._thumbnails.write(to_grid(density.grid, self._shape).log2().half().cpu().numpy().tobytes())
        self.grid = tuple(batch.log_density.shape[1:])
        self._row += 1


def thumbnail_shape(info: VideoInfo) -> tuple[int, int]:
    """Rows and columns of the small copy of each density that analyses read."""
    scale = THUMBNAIL_CELLS / max(info.width, info.height)
    return max(round(info.height * scale), 1), max(round(info.width * scale), 1)


def _scorer(plan: Plan, task: Task) -> Scorer:
    info, study = task.clip.info, plan.study
    others = study.negatives(task.clip) if "sauc" in plan.metrics else None
    negatives = others and (torch.from_numpy(others[0]), torch.from_numpy(others[1]))
    sigma = study.dataset.empirical_sigma * max(info.width, info.height)
    device = torch.device("cpu" if plan.device == "mps" else plan.device)  # MPS lacks float64
    return SCORERS[study.protocol.convention](info.width, info.height, sigma, negatives, plan.metrics, device)


def _empirical_maps(task: Task) -> Iterator[Tensor | None]:
    """The dataset's own maps, where the protocol asked for them. A blank one gives way to the blurred gaze."""
    folder = task.clip.empirical_maps
    if folder is None:
        return itertools.repeat(None, len(task.frames))
    size = task.clip.info.height, task.clip.info.width
    images = decode_grey(folder, probe(folder), task.frames.tolist())
    return (to_grid(torch.from_numpy(image.astype(np.float32)), size) if image.any() else None for image in images)
