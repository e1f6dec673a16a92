"""Fine-tunes a model on a dataset, and registers the result."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypedDict, Unpack

from salzoo.core.arguments import checked, listed
from salzoo.core.code import host_digest, library_version
from salzoo.core.console import notify
from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, home
from salzoo.core.process import keeping_freed_memory
from salzoo.data.dataset import DatasetLike, video_names, with_places
from salzoo.data.probe import content_digest
from salzoo.models.checkpoints import tensors_digest
from salzoo.models.device import pick_device
from salzoo.models.interface import FramewiseModel, Trainable
from salzoo.models.kinds import MapsFolder, ResolvedModel, ScriptModel, TunedModel
from salzoo.models.options import Weights
from salzoo.models.resolve import look_up, resolve
from salzoo.models.tuned import FORMAT, TunedRecord, write_record
from salzoo.training.examples import Example, examples
from salzoo.training.features import head_predictions
from salzoo.training.loop import Loop
from salzoo.training.publish import claimed, write_weights
from salzoo.training.selection import TrainingSet, select
from salzoo.training.settings import Settings
from salzoo.training.trainee import Trainee, all_options, prepare, trainable_part
from salzoo.training.whole import whole_predictions

_HEAD_DEFAULTS = {"epochs": 30}
_WHOLE_DEFAULTS = {"frames": 64, "epochs": 2, "mirror": True}
"""A whole network soon learns a small sample by heart, so it sees more frames, and each less often."""


class Options(TypedDict, total=False):
    """The keyword arguments of `finetune`."""

    data: str | Path | Mapping[str, str | Path] | None
    videos: Sequence[str] | None
    weights: Weights
    part: str | None
    options: Mapping[str, Any] | None
    device: str | None
    frames: int | None
    disk_gb: float
    epochs: int | None
    patience: int
    batch: int
    learning_rate: float | None
    seed: int
    mirror: bool | None


@checked
def finetune(
    model: str | Path, dataset: DatasetLike | Sequence[DatasetLike], name: str, **options: Unpack[Options]
) -> TunedRecord:
    """Maximise the LL of a dataset's training gaze, and store the result as `MODEL:name`. A repeat resumes.

    Returns the model's record, whose `label` is what other functions take.

    Args:
        model: A registered model, or a fine-tuned one.
        dataset: A name, a folder or a loaded dataset, or a list of them. Its `train` split is used, or all its videos
            if it has no splits.
        name: The new tag.
        data: Where a registered dataset already lies; for several, a dict by name.
        videos: Only these.
        weights: A file to start from in place of the published one, or files by role.
        part: What to train. By default the first part that the model offers.
        options: Arguments for the model's constructor.
        device: By default CUDA if there is one.
        frames: The most frames to sample from each video. By default 32 for cached features, and else 64.
        disk_gb: The most room for their cached features or pictures.
        epochs: The most passes over the sample. By default 30 on cached features, and 2 for a whole network.
        patience: Stop after this many without a gain on the held-out videos.
        batch: Frames for each step.
        learning_rate: By default the one that the model states for the part.
        seed: Of the sample, the held-out videos, the order of frames and dropout.
        mirror: Whether a whole network sees the mirror image half of the time, as it does by default.
    """
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    chosen = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    settings = Settings(**chosen)
    device, start = pick_device(given.get("device")), look_up(model)
    if isinstance(start, ScriptModel | MapsFolder):
        raise SalzooError(f"A fine-tuned model names an installed plugin. Make one of {model}: salzoo new-plugin NAME")
    if isinstance(kind := start.spec.load(), type):
        trainable_part(start.label, kind, given.get("part"))  # before anything is downloaded
    arguments = all_options(start, given.get("options", {}))
    with claimed(start.spec.name, name) as folder, keeping_freed_memory():
        sets = _training_sets(listed(dataset), given.get("data"), video_names(given.get("videos")), settings.seed)
        trainee = prepare(resolve([model], given.get("weights"))[0], arguments, given.get("part"), device)
        checkpoints = home("cache") / "training" / start.spec.name / name
        defaults = _HEAD_DEFAULTS if isinstance(trainee.model.network, Trainable) else _WHOLE_DEFAULTS
        settings = Settings(**{**defaults, "learning_rate": trainee.learning_rate, **chosen})
        recipe = _train(trainee, sets, settings, checkpoints)
        record = TunedRecord(
            format=FORMAT,
            base=start.record.base if isinstance(start, TunedModel) else start.label,
            tag=name,
            options=arguments,
            sha256=write_weights(folder, trainee.model.network, sets[0].centerbiases.of(None)),
            dataset=_names(sets),
            seen=_seen(start, sets),
            recipe=recipe,
        )
        write_record(folder, record)
        shutil.rmtree(checkpoints, ignore_errors=True)
    return record


def _training_sets(
    datasets: Sequence[DatasetLike], data: Any, videos: Sequence[str] | None, seed: int
) -> list[TrainingSet]:
    sets = [select(own, place, videos, seed) for own, place in with_places(datasets, data, videos)]
    if len({own.split.dataset.name for own in sets}) < len(sets):
        raise SalzooError(f"Two datasets have the same name: {_names(sets)}.")
    return sets


def _train(trainee: Trainee, sets: Sequence[TrainingSet], settings: Settings, checkpoints: Path) -> dict[str, Any]:
    """Train the model, and return the record's `recipe`. Each dataset counts as much as the first."""
    network = trainee.model.network
    if not any(own.held_out for own in sets):
        notify(f"No unrelated video is left to hold out, so training does not stop before epoch {settings.epochs}.")
    clips = [(own, clip) for own in sets for clip in own.split.clips]
    with_priors = [(clip, own.centerbiases.of(clip)) for own, clip in clips]
    if isinstance(network, Trainable):
        if settings.mirror:
            raise SalzooError(f"{trainee.model.label} is trained on cached features, which cannot be mirrored.")
        predictions = head_predictions(trainee, with_priors, settings)
    else:
        assert isinstance(network, FramewiseModel)
        predictions = whole_predictions(network, with_priors, settings)
    training: list[Example] = []
    held_out: list[Example] = []
    for (own, clip), sample in zip(clips, predictions, strict=True):
        side = held_out if clip.name in own.held_out else training
        side += examples(clip, sample, sets[0].n_gaze / own.n_gaze)
    key = digest(
        [(content_digest(clip.require_video()), clip.name in own.held_out) for own, clip in clips],
        ([own.split.key for own in sets], [example.frames for example in (*training, *held_out)]),
        (trainee.frozen_key, tensors_digest(trainee.parameters), settings, host_digest("training/*.py")),
    )
    with trainee.model.observing():
        history = Loop(trainee, training, held_out, settings, checkpoints / f"{key}.pt").run()
    if not history.best_epoch:
        notify("No epoch did better on the held-out videos than the start, so the weights are stored unchanged.")
    start = trainee.model.resolved
    return {
        "start": start.label,
        "start_sha256": start.checksums,
        "part": trainee.part,
        **asdict(settings),
        "n_frames": sum(len(example.frames) for example in training),
        "held_out": sorted(_video_name(sets, own, name) for own in sets for name in own.held_out),
        "best_epoch": history.best_epoch,
        "training_ll": history.training,
        "held_out_ll": history.held_out,
        "versions": {library: library_version(library) for library in ("salzoo", "torch")},
    }


def _names(sets: Sequence[TrainingSet]) -> str:
    return ", ".join(own.split.dataset.name for own in sets)


def _video_name(sets: Sequence[TrainingSet], own: TrainingSet, name: str) -> str:
    """A video's name in the record, which among several datasets begins with its own."""
    return name if len(sets) == 1 else f"{own.split.dataset.name}/{name}"


def _seen(start: ResolvedModel, sets: Sequence[TrainingSet]) -> dict[str, str]:
    """The digest of each video by name. A model that is tuned again has still seen its earlier videos."""
    clips = ((own, clip) for own in sets for clip in own.split.clips)
    seen = {_video_name(sets, own, clip.name): content_digest(clip.require_video()) for own, clip in clips}
    if not isinstance(start, TunedModel):
        return seen
    prefix = "" if start.record.dataset == _names(sets) else f"{start.record.dataset}/"
    return {name if "/" in name else prefix + name: value for name, value in start.record.seen.items()} | seen
