"""`salzoo figure`: finds each model's maps, stored or predicted, and chooses the frames for the qualitative figure."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import torch

from salzoo.analysis.timing import EARLY_SECONDS
from salzoo.core.arguments import checked, listed
from salzoo.core.console import notify, progress
from salzoo.core.errors import SalzooError, some, unknown
from salzoo.data.dataset import Clip, DatasetLike, load_dataset, video_names, with_video
from salzoo.data.gaze import Ints
from salzoo.data.video import Grid
from salzoo.evaluation.score import thumbnail_shape
from salzoo.export.inputs import frame_numbers
from salzoo.models.device import pick_device
from salzoo.models.kinds import ResolvedModel
from salzoo.models.load import load_models
from salzoo.models.options import Weights
from salzoo.models.resolve import ModelLike, look_up, means_gold, resolve
from salzoo.models.run import Model, watch
from salzoo.report.footage import Footage, mapped_frames, stored_maps
from salzoo.report.panels import Column, Layout
from salzoo.report.paper import SUFFIXES, WIDTHS, save, styled
from salzoo.results.cohorts import Cohort, Selection, find, stored_cohorts
from salzoo.results.outdated import resolve_again
from salzoo.results.result import Result
from salzoo.results.run_table import GOLD
from salzoo.scoring.calibration import to_grid
from salzoo.scoring.protocols import find_protocol
from salzoo.scoring.split import Split
from salzoo.scoring.statistics import spread

_STORED_CANDIDATES, _PREDICTED_CANDIDATES = 4000, 24
"""The most frames that are compared, if all models have stored maps and if any must be run."""
_APART_SECONDS = 1.5
_GOLD_CELLS = 128
_NARROWEST, _WIDEST = 2, 20


@checked
def figure(
    model: "ModelLike | Sequence[ModelLike]",
    dataset: DatasetLike,
    output: str | Path,
    *,
    videos: Sequence[str] | None = None,
    frames: Iterable[int] | None = None,
    columns: int | None = None,
    width: str | float = "page",
    data: str | Path | None = None,
    split: str | None = None,
    protocol: str | None = None,
    weights: Weights = None,
    device: str | None = None,
) -> Path:
    """Draw frames as columns, and gaze, the gold standard and models as rows. Returns the file.

    A model's maps come from its stored result. Only what the store lacks is predicted.

    Args:
        model: One model or a list, each as for `evaluate` or by its name on the leaderboard. `gold` places the gold
            standard's row, which otherwise comes second.
        dataset: A name or a folder.
        output: `NAME.pdf`, `NAME.svg` or `NAME.png`. A file of that name is replaced.
        videos: Only these.
        frames: These frames of each video, counted from 0. By default those on which the models differ most.
        columns: How many frames to choose. By default as many as suit the width.
        width: `page`, `column`, or inches. Few frames may leave the figure narrower.
        data: Where a registered dataset already lies, if nothing is stored for it.
        split: By default that of the stored results, or else as for `evaluate`.
        protocol: Whose results and gold standard to draw.
        weights: A file in place of the published one, or files by role or model. All models are then predicted.
        device: For what must be predicted. By default CUDA if there is one.
    """
    path, names, wanted = Path(output).expanduser(), video_names(videos), frame_numbers(frames)
    given, inches, device = listed(model), _inches(width), pick_device(device)
    selection = Selection(split=split, protocol=protocol and find_protocol(protocol).name)
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise SalzooError(f"Cannot write a figure to {path}. Name a file that ends in {' or '.join(SUFFIXES)}.")
    if not given:
        raise SalzooError("Name at least one model.")
    if columns is not None and (wanted or columns < 1):
        raise SalzooError("--columns says how many frames to choose: at least 1, and not together with --frames.")
    rows = _rows([own for own in given if not means_gold(own)], dataset, selection, names, weights, device)
    footage = _footage(rows, dataset, data, selection, names)
    if any(clip.video == path.resolve() for clip in footage.clips.values()):
        raise SalzooError(f"{path} is one of the dataset's pictures. Write elsewhere.")
    clips = _clips(footage, rows, names)
    labels = [row.name for row in rows]
    gold_place = next((index for index, own in enumerate(given) if means_gold(own)), 0)
    if footage.gold:
        labels.insert(gold_place, GOLD)
    elif len(rows) < len(given):
        raise SalzooError(f"{footage.title} has no gold standard: that needs two or more known viewers of each video.")
    with styled([footage.title, *labels, *(clip.name for clip in clips)]):
        layout = Layout(labels, inches)
        if wanted:
            chosen = _named_frames(clips, wanted, named=names is not None)
        else:
            chosen = _most_different(
                rows, footage, clips, columns or layout.suited_columns([clip.info for clip in clips])
            )
        layout.require_room([clip.info for clip, own in chosen for _ in own])
        drawn = [column for clip, own in chosen for column in _columns(rows, footage, clip, own, gold_place)]
        save(layout.draw(drawn, footage.title), path)
    for note in footage.gold_notes:
        notify(note)
    return path


@dataclass(eq=False)
class _Row:
    """One model's maps: from its stored result where that has them, and predicted where it has not."""

    name: str
    source: Result | ResolvedModel
    device: str
    _predicted: dict[tuple[str, int], Grid] = field(default_factory=dict)

    @property
    def result(self) -> Result | None:
        return self.source if isinstance(self.source, Result) else None

    def maps(self, footage: Footage, clip: Clip, frames: Sequence[int]) -> list[Grid]:
        """The log density of each of the ascending frames."""
        if self.result and (stored := stored_maps(self.result, clip.name, frames)) is not None:
            return list(stored)
        if missing := [frame for frame in frames if (clip.name, frame) not in self._predicted]:
            if self.result:
                self._require_repeatable(self.result, footage, clip, missing)
            static = self.result is not None and self.result.manifest.options.static
            watched = watch(clip, missing, [(self._model, footage.centerbias(clip), static)])
            for frame, (_, (density,)) in zip(missing, watched, strict=True):
                self._predicted[clip.name, frame] = density
        return [self._predicted[clip.name, frame] for frame in frames]

    @cached_property
    def _model(self) -> Model:
        resolved = resolve_again(self.source.manifest.model) if isinstance(self.source, Result) else self.source
        return load_models([resolved], self.device, "auto")[0]

    def _require_repeatable(self, result: Result, footage: Footage, clip: Clip, frames: Sequence[int]) -> None:
        """Refuse to predict what would not be the density that the result's scores are of."""
        manifest, mapped = result.manifest, mapped_frames(result, clip.name)
        causes = {
            "its result was imported, or scored from memory": not manifest.is_repeatable,
            "its maps were calibrated": manifest.calibration is not None,
            "the dataset cannot be read as it was": footage.split is None,
        }
        if cause := next((text for text, holds in causes.items() if holds), None):
            lacking = np.setdiff1d(frames, mapped)[0]
            near = f" The nearest that has is {mapped[np.abs(mapped - lacking).argmin()]}." if len(mapped) else ""
            raise SalzooError(
                f"Frame {lacking} of {clip.name} has no stored map of {self.name}, and none is predicted, since"
                f" {cause}.{near}"
            )


def _inches(width: str | float) -> float:
    with suppress(ValueError):
        if _NARROWEST <= (inches := float(WIDTHS.get(str(width), width))) <= _WIDEST:
            return inches
    raise SalzooError(f"--width is page, column, or inches from {_NARROWEST} to {_WIDEST}; not '{width}'.")


def _rows(
    models: Sequence[ModelLike],
    dataset: DatasetLike,
    selection: Selection,
    videos: Sequence[str] | None,
    weights: Weights,
    device: str,
) -> list[_Row]:
    """A row for each model. Stored results come from the cohort that holds most of them, and then most gaze."""
    cohorts: list[Cohort] = []
    if not weights:
        with suppress(SalzooError):  # nothing current is stored
            cohorts, _ = stored_cohorts(dataset, selection)
    covering = [cohort for cohort in cohorts if set(videos or ()) <= cohort.first.videos.keys()]
    stored = {index: find(own, covering) for index, own in enumerate(models) if isinstance(own, str | Path)}
    covering.sort(key=lambda cohort: (-sum(cohort in names for names in stored.values()), -cohort.first.n_gaze))
    alike = [own for own in covering if own.first.manifest.identity.gaze == covering[0].first.manifest.identity.gaze]
    rows: dict[int, _Row] = {}
    for index, names in stored.items():
        if cohort := next((cohort for cohort in alike if cohort in names), None):
            rows[index] = _Row(names[cohort], cohort.results[names[cohort]], device)
    unstored = {index: look_up(model) for index, model in enumerate(models) if index not in rows}
    for index, resolved in zip(unstored, resolve(list(unstored.values()), weights), strict=True):
        rows[index] = _Row(resolved.label, resolved, device)
    if repeated := [name for name, n in Counter(row.name for row in rows.values()).items() if n > 1]:
        raise SalzooError(f"A model is named twice: {some(repeated)}.")
    return [rows[index] for index in sorted(rows)]


def _footage(
    rows: Sequence[_Row],
    dataset: DatasetLike,
    data: str | Path | None,
    selection: Selection,
    videos: Sequence[str] | None,
) -> Footage:
    """The footage behind the first stored result, or without any, the dataset's as it is now."""
    if first := next((row.result for row in rows if row.result), None):
        return Footage.of_result(first)
    split, protocol = selection.get("split"), find_protocol(selection.get("protocol") or "salzoo")
    loaded = load_dataset(dataset, data=data, split=split, videos=videos, annotation=protocol.uses_annotation)
    return Footage.of_split(Split(loaded, split or loaded.default_split(), protocol))


def _clips(footage: Footage, rows: Sequence[_Row], names: Sequence[str] | None) -> Sequence[Clip]:
    """The named clips in the order given, or else all that are at hand and that every stored result covers."""
    results = [row.result for row in rows if row.result]
    clips = {name: clip for name, clip in footage.clips.items() if all(name in own.videos for own in results)}
    if not clips:
        raise SalzooError("These models were scored on different videos. Choose some with --videos.")
    for name in names or ():
        if name not in clips:
            raise unknown("video", name, clips, "among those with gaze")
    present = with_video(list(clips.values()), names)
    return [clips[name] for name in dict.fromkeys(names)] if names else present


Chosen = list[tuple[Clip, list[int]]]
"""Clips, each with some ascending frames."""


def _named_frames(clips: Sequence[Clip], frames: list[int], named: bool) -> Chosen:
    if len(clips) > 1 and not named:
        raise SalzooError(f"Say with --videos which video the frames are of: {some(clip.name for clip in clips)}.")
    for clip in clips:
        if wrong := [frame for frame in frames if not 0 <= frame < clip.info.n_frames]:
            raise SalzooError(f"{clip.name} has frames 0 to {clip.info.n_frames - 1}; frame {wrong[0]} was asked for.")
    return [(clip, frames) for clip in clips]


def _most_different(rows: Sequence[_Row], footage: Footage, clips: Sequence[Clip], n: int) -> Chosen:
    """The `n` frames on which the maps differ most, shared out among the videos and apart in time."""
    usable = [(clip, frame) for clip in clips for frame in _usable_frames(rows, clip).tolist()]
    if not usable:
        raise SalzooError("No frame has gaze and a stored map of each of these models. Name some with --frames.")
    most = _STORED_CANDIDATES if all(row.result for row in rows) else max(_PREDICTED_CANDIDATES, n)
    candidates: dict[str, list[int]] = {}
    for index in spread(len(usable), most):
        candidates.setdefault(usable[index][0].name, []).append(usable[index][1])
    ranked: list[tuple[float, str, int]] = []
    with progress("Comparing the models", min(len(usable), most), "frames") as advance:
        for name, frames in candidates.items():
            values = _disagreement(rows, footage, footage.clips[name], frames)
            ranked += [(-value, name, frame) for value, frame in zip(values, frames, strict=True)]
            advance(len(frames))
    share, chosen = math.ceil(n / len(candidates)), {name: list[int]() for name in candidates}
    # Each pass fills what the one before left open: an even share for each video, then more, then closer frames.
    for limit, spaced in ((max(n // len(candidates), 1), True), (share, True), (n, True), (n, False)):
        for _, name, frame in sorted(ranked):
            info, own = footage.clips[name].info, chosen[name]
            apart = min(_APART_SECONDS * info.fps, info.n_frames / (2 * share)) if spaced else 1
            if sum(map(len, chosen.values())) < n and len(own) < limit and all(abs(frame - f) >= apart for f in own):
                own.append(frame)
    return [(footage.clips[name], sorted(frames)) for name, frames in chosen.items() if frames]


def _usable_frames(rows: Sequence[_Row], clip: Clip) -> Ints:
    """Frames with gaze and with every stored result's map, after the clip's first half second if any are."""
    mapped = (mapped_frames(row.result, clip.name) for row in rows if row.result)
    frames: Ints = reduce(np.intersect1d, mapped, np.unique(clip.require_gaze().frame))
    settled = frames[clip.info.edges()[frames] >= EARLY_SECONDS]
    return settled if len(settled) else frames


def _disagreement(rows: Sequence[_Row], footage: Footage, clip: Clip, frames: Sequence[int]) -> list[float]:
    """The Jensen-Shannon divergence of the models' maps on each frame. A lone model is compared with the gold."""
    maps = [np.stack(row.maps(footage, clip, frames)) for row in rows]
    if len(maps) < 2 and (gold := footage.gold_maps(clip, frames)) is not None:
        maps.append(gold)
    small = torch.stack([to_grid(torch.from_numpy(own).exp(), thumbnail_shape(clip.info)) for own in maps]).flatten(2)
    each = small / small.sum(2, keepdim=True)
    return list((torch.special.entr(each.mean(0)) - torch.special.entr(each).mean(0)).sum(1).tolist())


def _columns(rows: Sequence[_Row], footage: Footage, clip: Clip, frames: list[int], gold_place: int) -> list[Column]:
    maps = [row.maps(footage, clip, frames) for row in rows]
    if (gold := footage.gold_maps(clip, frames, _GOLD_CELLS)) is not None:
        maps.insert(gold_place, list(gold))
    return [Column(clip, *own) for own in zip(frames, clip.decode(frames), zip(*maps, strict=True), strict=True)]
