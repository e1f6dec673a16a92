"""What a run is asked to do, and which of that is not in the store yet."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from salzoo.core.errors import SalzooError, some
from salzoo.core.files import digest
from salzoo.data.dataset import TRAIN, Clip, Dataset, DatasetLike, load_dataset, with_video
from salzoo.data.gaze import Ints
from salzoo.models.device import ANY_NODE, Fast, device_type, pick_device
from salzoo.models.kinds import GoldStandard, MapsFolder, ObjectModel, ResolvedModel
from salzoo.models.precision import chosen_precisions, known_precision
from salzoo.models.precomputed import find_maps, has_maps, is_quantised
from salzoo.models.resolve import PREDICTION_VERSION, ModelLike, look_up, means_gold, resolve
from salzoo.results import format1
from salzoo.results.identity import CalibrationIdentity, Identity, Scope, VideoIdentity
from salzoo.results.manifest import Manifest, RunOptions
from salzoo.results.store import HELD_POINTS, Record, read_manifests, read_record, read_thumbnails, write_record
from salzoo.scoring.protocols import CALIBRATION_VERSION, MAP_METRICS, find_protocol
from salzoo.scoring.split import Split

if TYPE_CHECKING:
    from salzoo.scoring.calibration import Calibrations

_CALIBRATION_VIDEOS = 24


@dataclass(frozen=True)
class Request:
    """A run as it was asked for."""

    models: tuple[ModelLike, ...]
    dataset: DatasetLike
    options: RunOptions
    since: int = 0
    """With `--force`, the `store_time` before which nothing stored is used."""
    on_cluster: bool = False
    """Whether it runs on nodes whose hardware is not known, and which must all agree on a precision."""
    variants: tuple[dict[str, Any], ...] = ({},)
    """Each model is run once with each of these arguments for its constructor."""


@dataclass(frozen=True, eq=False)
class Task:
    """One video's share of a run."""

    clip: Clip
    frames: Ints
    """The selected frames that have gaze."""

    @cached_property
    def identity(self) -> VideoIdentity:
        """The video's files and frames as they were when first asked for."""
        return VideoIdentity.of(self.clip, self.frames)


def make_plan(request: Request) -> "Plan":
    """Find the request's dataset and models. This downloads what is missing, but predicts nothing."""
    options = request.options
    named = [name for name in request.models if not means_gold(name)]
    models = [model.with_options(own) for model in map(look_up, named) for own in request.variants]
    if not request.models or not request.variants:
        raise SalzooError("Name at least one model.")
    lies_on = next((model.source.device for model in models if isinstance(model, ObjectModel)), None)
    device, n_asked = pick_device(options.device or (str(lies_on) if lies_on else None)), len(models)
    gold = look_up(options.gold_model) if options.gold_model else None
    if gold and not any(model.location == gold.location and model.label == gold.label for model in models):
        models.append(gold)
    dataset = _load(request, options.split, options.videos)
    split = Split(dataset, options.split or dataset.default_split(), find_protocol(options.protocol))
    clips = with_video(split.clips, options.videos)
    tasks = [Task(clip, frames) for clip in clips if len(frames := split.frames(clip, options.every, options.subset))]
    if not tasks:
        raise SalzooError("None of the frames selected has any gaze.")
    places = [index * len(request.variants) for index, name in enumerate(request.models) if means_gold(name)]
    if places:
        _require_gold(split, tasks, options)
    models = resolve(models, options.weights)
    asked = models[:n_asked]
    for place in places:
        asked.insert(place, GoldStandard())
    gold = next((model for model in reversed(models) if gold and model.label == gold.label), None)
    return Plan(request, device, split, tasks, models, asked, gold)


@dataclass(eq=False)
class Plan:
    """A request with its dataset and models at hand."""

    request: Request
    device: str
    split: Split
    tasks: list[Task]
    models: list[ResolvedModel]
    """The models to run: those asked for, and then any that is there only for the gold standard."""
    asked: list[ResolvedModel]
    """The models that get a result, and the gold standard if it was asked for."""
    gold_model: ResolvedModel | None
    fits: "dict[ResolvedModel, Calibrations]" = field(default_factory=dict)
    """The calibrations that this process has read or fitted."""
    _records: dict[str, Record] = field(default_factory=dict)
    """The first records that were found complete, and those that are not to be stored."""
    _complete: set[str] = field(default_factory=set)
    _complete_points: int = 0
    _found: dict[tuple[ResolvedModel, Task], str] = field(default_factory=dict)
    _finished_in: dict[ResolvedModel, str | None] = field(default_factory=dict)
    _earlier: dict[ResolvedModel, list[Manifest]] = field(default_factory=dict)
    _earlier_keys: dict[ResolvedModel, dict[str, str]] = field(default_factory=dict)
    _loaded: dict[tuple[str, ...], dict[str, Clip]] = field(default_factory=dict)
    _calibrations: dict[ResolvedModel, CalibrationIdentity] = field(default_factory=dict)

    def is_stored(self, model: ResolvedModel) -> bool:
        """Whether the model's records go into the store. Those of a model in memory do only if it has a name."""
        return not isinstance(model, ObjectModel) or model.is_named

    def keep(self, model: ResolvedModel, task: Task, record: Record, thumbnails: Path) -> None:
        """Keep the record of a video that the model has just predicted."""
        model.note_inputs(task.clip.name, self.identity(model, []).task(task.identity))
        key = self._found[model, task] = self.identity(model, [task]).key
        if self.is_stored(model):
            write_record(key, record, thumbnails)
        else:
            self._records[key] = record

    def read_record(self, key: str) -> Record | None:
        """A record that this run has kept, or that is in the store."""
        return self._records.get(key) or read_record(key)

    @cached_property
    def metrics(self) -> frozenset[str]:
        """The metrics asked for that need the whole map. sAUC needs an unrelated video as well."""
        impossible = set() if self.split.has_negatives else {"sauc"}
        return frozenset(MAP_METRICS).intersection(self.request.options.metrics) - impossible

    def is_static(self, model: ResolvedModel) -> bool:
        """Whether `--static` applies. A model that is there only for the gold standard sees the real video."""
        return self.request.options.static and model in self.asked and model in self.models

    def precision(self, model: ResolvedModel) -> str | None:
        """The precision that the model runs in; None while `auto` has yet to decide.

        A run that `auto` has finished stands, whatever it would choose on this machine.
        """
        requested = self.request.options.precision
        if model not in self._finished_in:
            chosen = chosen_precisions(model, self.device) if requested == "auto" else []
            self._finished_in[model] = next((one for one in chosen if self._is_finished(model, one)), None)
        return self._finished_in[model] or known_precision(model, self.device, requested, self.fast)

    @property
    def fast(self) -> Fast | None:
        """The reduced precisions that `auto` may choose; None for those of this machine's device."""
        return ANY_NODE[device_type(self.device)] if self.request.on_cluster else None

    def identity(self, model: ResolvedModel, tasks: Sequence[Task], precision: str | None = None) -> Identity:
        """The identity of the model's numbers on those videos, without any gold model."""
        split = self.split
        return Identity(
            prediction_version=PREDICTION_VERSION,
            protocol_version=split.protocol.version,
            convention=split.protocol.convention,
            model=model.fingerprint,
            precision=precision or self.precision(model) or "auto",
            device=device_type(self.device),
            static=(model.spec.past, model.spec.future) if self.is_static(model) else None,
            gaze=split.gaze_digest,
            groups=split.groups_digest,
            empirical_sigma=split.dataset.empirical_sigma,
            calibration=self.calibration(model),
            videos={task.clip.name: task.identity for task in tasks},
        ).read_by(model)

    def stored_key(self, model: ResolvedModel, task: Task) -> str | None:
        """The key of a whole record that has the metrics asked for, if there is one."""
        if isinstance(model, GoldStandard):
            return self.gold_key(task) if read_record(self.gold_key(task), self.request.since) else None
        if (model, task) not in self._found:
            key = next((key for key in self._keys(model, task) if self._is_complete(key)), None)
            if key is None:
                return None
            self._found[model, task] = key
        return self._found[model, task]

    def stored_metrics(self, model: ResolvedModel, task: Task) -> set[str]:
        """The metrics that the model has on the video already, which a new record must not lose."""
        records = filter(None, map(read_record, self._keys(model, task)))
        return {name for record in records for name in record.map_metrics}

    def missing(self, task: Task) -> list[ResolvedModel]:
        """The models that have yet to be scored on this video."""
        return [model for model in self.models if self.stored_key(model, task) is None]

    def centerbias_key(self, task: Task) -> str:
        """The key of the record of the centre bias's metrics other than LL, which all runs on those frames share."""
        split = self.split
        scoring = split.protocol.convention, split.dataset.empirical_sigma, task.identity.empirical_maps
        return digest("centre bias", split.key, task.clip.name, task.identity.frames, scoring)

    def gold_key(self, task: Task) -> str:
        """The key of the gold standard's own record."""
        split = self.split
        return digest("gold standard", split.key, task.clip.name, task.identity.frames, split.protocol.per_frame_gold)

    def lacks_centerbias(self, task: Task) -> bool:
        """Whether the centre bias has yet to be scored on this video, in any metric asked for."""
        if not self.metrics or not self.split.has_centerbias:
            return False
        record = read_record(self.centerbias_key(task), self.request.since)
        return record is None or not self.metrics <= record.map_metrics

    def lacks_gold(self, task: Task) -> bool:
        """Whether the gold standard was asked for, and has yet to be scored on this video."""
        return any(isinstance(model, GoldStandard) and not self.stored_key(model, task) for model in self.asked)

    def is_pending(self, task: Task) -> bool:
        """Whether any model or baseline has yet to be scored on this video."""
        return bool(self.missing(task)) or self.lacks_centerbias(task) or self.lacks_gold(task)

    def earlier_runs(self, model: ResolvedModel) -> list[Manifest]:
        """This machine's runs of a model of that name on the same dataset or gaze, oldest first."""
        if isinstance(model, ObjectModel):
            return []
        if model not in self._earlier:
            origin, runs = self.split.dataset.origin, []
            location = origin.location if origin else None
            for path, run in self._manifests.items():
                same_gaze = run.identity.gaze == self.split.gaze_digest
                if run.model.label == model.label and (same_gaze or run.dataset.location == location):
                    runs.append(
                        format1.convert(path, run, self.split if same_gaze else None)[1] if run.format == 1 else run
                    )
            self._earlier[model] = sorted(runs, key=lambda run: run.created)
        return self._earlier[model]

    def calibration(self, model: ResolvedModel) -> CalibrationIdentity | None:
        """How the model's maps are calibrated, if they are, without its inputs for the videos behind that."""
        scope = self._scopes.get(model)
        if scope is None:
            return None
        if model not in self._calibrations:
            videos = {clip.name: VideoIdentity.of(clip) for clip in self.calibration_clips(model)}
            self._calibrations[model] = CalibrationIdentity(scope=scope, version=CALIBRATION_VERSION, videos=videos)
        return self._calibrations[model]

    def calibration_clips(self, model: ResolvedModel) -> tuple[Clip, ...]:
        """Training clips if the model can predict any; else those of the split, to be cross-validated.

        They are chosen before their videos are asked for, so that no others are downloaded.
        """

        def predictable(clips: Sequence[Clip]) -> list[Clip]:
            folder = model.folder if isinstance(model, MapsFolder) else None
            return [clip for clip in clips if not folder or has_maps(folder, clip.name)]

        options, clips = self.request.options, self.split.training_clips
        sample = predictable(_thinned([clip for clip in clips if clip.video] if options.data else clips))
        if training := self._with_videos(TRAIN, sample):
            return tuple(training)
        own = predictable(self.split.clips)
        if options.videos:
            is_on_hub = self.split.dataset.revision and not options.data  # where no clip lacks its video
            own = self._with_videos(options.split, _thinned(own) if is_on_hub else own)
        return tuple(_thinned([clip for clip in own if clip.video]))

    def _is_finished(self, model: ResolvedModel, precision: str) -> bool:
        return all(any(map(self._is_complete, self._keys(model, task, precision))) for task in self.tasks)

    def _keys(self, model: ResolvedModel, task: Task, precision: str | None = None) -> Iterator[str]:
        """Where the record may lie: under its own key, or, if it is from format 1, where a manifest says."""
        key = self.identity(model, [task], precision).key
        yield key
        if model not in self._earlier_keys:
            runs = self.earlier_runs(model)
            self._earlier_keys[model] = {r.identity.record_key(v.name): v.record for r in runs for v in r.videos}
            # Converting may have run the model, and shown what it reads.
            key = self.identity(model, [task], precision).key
        if key in self._earlier_keys[model]:
            yield self._earlier_keys[model][key]

    def _is_complete(self, key: str) -> bool:
        if key not in self._records and key not in self._complete:
            record = read_record(key, self.request.since)
            if record and self.metrics <= record.map_metrics and read_thumbnails(key) is not None:
                self._complete.add(key)
                self._complete_points += len(record.points["ll"])
                if self._complete_points <= HELD_POINTS:
                    self._records[key] = record
        return key in self._records or key in self._complete

    @cached_property
    def _manifests(self) -> dict[Path, Manifest]:
        return {path: run for path, run in (read_manifests() | format1.unconverted()).items() if not run.imported}

    @cached_property
    def _scopes(self) -> dict[ResolvedModel, Scope | None]:
        """Unless told otherwise, only the likelihood of whole-numbered maps is calibrated."""

        def by_default(model: ResolvedModel) -> Scope | None:
            if not isinstance(model, MapsFolder):
                return None
            quantised = any(is_quantised(find_maps(model.folder, task.clip.name)) for task in self.tasks)
            return "likelihood" if quantised else None

        calibrate = self.request.options.calibrate
        return {
            model: by_default(model) if calibrate is None else "all" if calibrate else None for model in self.models
        }

    def _with_videos(self, split: str | None, clips: Sequence[Clip]) -> list[Clip]:
        """Those of the clips that have a video, which is downloaded if need be."""
        names = tuple(clip.name for clip in clips)
        if names and names not in self._loaded:
            self._loaded[names] = {clip.name: clip for clip in _load(self.request, split, names)}
        return [clip for name in names if (clip := self._loaded[names].get(name)) and clip.video]


def _require_gold(split: Split, tasks: Sequence[Task], options: RunOptions) -> None:
    """Refuse to score the gold standard where no viewer can be left out of it."""
    tables = {task.clip.name: task.clip.require_gaze() for task in tasks}
    if options.why_gold_is_refused:
        why = options.why_gold_is_refused
    elif any(clip.require_gaze().subject is None for clip in split.clips):
        why = f"{split.dataset.name} does not say who looked where"
    elif lone := [name for name, gaze in tables.items() if len(np.unique(np.asarray(gaze.subject))) < 2]:
        why = f"it needs two or more viewers on each video; use --videos to leave out {some(lone)}"
    else:
        return
    raise SalzooError(f"Cannot score gold: {why}.")


def _load(request: Request, split: str | None, videos: Sequence[str] | None) -> Dataset:
    annotation = find_protocol(request.options.protocol).uses_annotation
    return load_dataset(request.dataset, data=request.options.data, split=split, videos=videos, annotation=annotation)


def _thinned(clips: Sequence[Clip]) -> list[Clip]:
    """Every Nth clip, with N as small as leaves few enough to calibrate on."""
    return list(clips[:: math.ceil(len(clips) / _CALIBRATION_VIDEOS) or 1])
