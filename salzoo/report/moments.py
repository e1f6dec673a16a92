"""Clips of the moments at which the best model is furthest from the gold standard. Only these are predicted again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from salzoo.analysis.crowd import audiences
from salzoo.analysis.leaderboard import Row
from salzoo.analysis.residuals import Moment, hardest_moments
from salzoo.core.errors import SalzooError
from salzoo.core.progress import progress
from salzoo.data.dataset import Clip
from salzoo.data.decode import Frame
from salzoo.data.video import Grid
from salzoo.evaluation.result import Result
from salzoo.evaluation.study import Study, gaze_of
from salzoo.export.canvas import Canvas
from salzoo.export.watching import Viewer, watch
from salzoo.models.choice import choose
from salzoo.models.hardware import PRECISIONS
from salzoo.models.loading import load_models
from salzoo.models.running import Model
from salzoo.report.footage import Film, Footage, thinned, write_film
from salzoo.report.style import GOLD

_PANEL_SIDE, _GOLD_CELLS = 416, 64


@dataclass(frozen=True)
class Scene:
    """A moment, as the page shows it."""

    moment: Moment
    film: Film
    scores: list[tuple[str, float]]
    """On the gaze of this moment: the gold standard's, then each model's."""


def write_scenes(
    rows: Sequence[Row], footage: Footage, n: int, device: str, folder: Path
) -> tuple[list[Scene], list[str]]:
    """The first row's `n` hardest moments, with a panel for each row; and notes on what is missing from them."""
    best = rows[0].result
    if not best.ratios("gold"):
        return [], ["Without a gold standard, no moment can be called hardest."]
    moments = [moment for moment in hardest_moments(best, n) if moment.video in footage.clips]
    if not moments or footage.study is None:
        return [], list(footage.notes)
    stage, scenes = _Stage(rows, footage.study, device), []
    with progress("Predicting the hardest moments", len(moments), "moments") as advance:
        for number, moment in enumerate(moments, 1):
            film = stage.film(moment, footage.clips[moment.video], folder / f"moment-{number}")
            scores = [(GOLD, _score(best, moment, "gold")), *((r.name, _score(r.result, moment, "ll")) for r in rows)]
            scenes.append(Scene(moment, film, scores))
            advance(1)
    return scenes, list(dict.fromkeys(stage.notes))


def _score(result: Result, moment: Moment, column: str) -> float:
    """IG, or LL where there is no centre bias."""
    points = result.videos[moment.video].points
    within = (points["frame"] >= moment.frames.start) & (points["frame"] < moment.frames.stop)
    return float((points[column] - points.get("centerbias", 0))[within].mean())


class _Stage:
    """The models that can still be loaded as they were scored."""

    def __init__(self, rows: Sequence[Row], study: Study, device: str) -> None:
        self._best, self._study = rows[0].result, study
        self._models: dict[Row, Model] = {}
        self.notes: list[str] = []
        for row in rows:
            try:
                self._models[row] = self._load(row, device)
            except SalzooError as error:
                self.notes.append(f"{row.name} is not shown, since it cannot be loaded any more. {error}")
        if gold_model := self._best.manifest.gold_model:
            self.notes.append(f"The gold standard is drawn without its fourth component, {gold_model}.")

    def _load(self, row: Row, device: str) -> Model:
        entry = row.result.manifest.model
        (choice,) = choose([entry.name], entry.weights, download=False)
        if choice.checksums != entry.sha256:
            raise SalzooError("Its weights have changed since it was scored.")
        alike = entry.precision == "fp32" or (entry.precision in PRECISIONS and entry.device == device.split(":")[0])
        (model,) = load_models([choice], device, entry.precision if alike else "auto")
        if model.precision != entry.precision:
            self.notes.append(f"{row.name} was scored in {entry.precision}, and is drawn in {model.precision}.")
        if row.result.outdated:
            self.notes.append(f"{row.name} is drawn as it is now, though {row.result.outdated}.")
        if entry.calibration:
            self.notes.append(f"{row.name} is drawn as it predicts, before the calibration behind its scores.")
        return model

    def film(self, moment: Moment, clip: Clip, stem: Path) -> Film:
        frames = self._frames(moment, clip)
        (audience,) = audiences(self._study, [clip.name], self._study.protocol.per_frame_gold)
        grids = audience.grids(np.array(frames), _GOLD_CELLS)
        gold = np.log(grids / grids[0].size).astype(np.float32)
        prior = audience.centerbias
        viewers = {row.name: (model, prior, row.result.manifest.model.static) for row, model in self._models.items()}
        try:
            canvas, watched = _watched(clip, frames, viewers)
        except SalzooError:
            viewers = {name: viewer for name, viewer in viewers.items() if self._works(clip, frames, name, viewer)}
            canvas, watched = _watched(clip, frames, viewers)
        pictures = (
            canvas.draw(picture, [None, ceiling, *densities], gaze_of(clip).on([frame]))
            for frame, ceiling, (picture, densities) in zip(frames, gold, watched, strict=True)
            if picture is not None
        )
        return write_film(stem, canvas, clip.info, frames, moment.frames, pictures, quality=22)

    def _frames(self, moment: Moment, clip: Clip) -> Sequence[int]:
        """Precomputed maps are only known to exist for the frames that were scored."""
        if any(model.choice.maps for model in self._models.values()):
            return [frame for frame in self._best.videos[clip.name].frames["frame"].tolist() if frame in moment.frames]
        return thinned(moment.frames, clip.info)

    def _works(self, clip: Clip, frames: Sequence[int], name: str, viewer: Viewer) -> bool:
        try:
            list(watch(clip, frames, [viewer]))
        except SalzooError as error:
            self.notes.append(f"{name} is left out where it cannot predict any more. {error}")
            return False
        return True


def _watched(
    clip: Clip, frames: Sequence[int], viewers: dict[str, Viewer]
) -> tuple[Canvas, list[tuple[Frame | None, list[Grid]]]]:
    canvas = Canvas(clip.info, ["gaze", GOLD, *viewers], _PANEL_SIDE)
    return canvas, list(watch(clip, frames, list(viewers.values()), canvas.fit))
