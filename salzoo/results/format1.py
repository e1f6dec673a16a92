"""Converts the manifests of format 1, whose keys hashed source text, to manifests with an identity.

Records are the same in both formats, and are used where they lie. The old manifests stay too.
"""

import importlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from salzoo.core.errors import ContractError, SalzooError
from salzoo.core.files import home, read_json, write_json
from salzoo.data.dataset import Clip
from salzoo.data.probe import VideoInfo, content_digest, numbered_images
from salzoo.models.device import pick_device
from salzoo.models.fingerprint import MAPS, Fingerprint
from salzoo.models.kinds import MapsFolder, ResolvedModel
from salzoo.models.precomputed import find_maps, open_maps
from salzoo.models.resolve import look_up_again, resolve
from salzoo.results.identity import CalibrationIdentity, Identity, Scope, VideoIdentity, frames_digest
from salzoo.results.manifest import FORMAT, Baselines, DatasetEntry, Manifest, ModelEntry, RunOptions, VideoEntry
from salzoo.results.store import manifest_path, read_record, write_manifest
from salzoo.scoring.protocols import find_protocol
from salzoo.scoring.split import Split
from salzoo.scoring.statistics import spread

UNCHECKED, DIFFERENT = "not yet checked", "other than it is now"
"""What stands for a model's code where it could not be run to compare, and where it then predicted otherwise."""
MISREAD = "misread"
"""What stands for the code of a model, or for maps, that salzoo now refuses."""

_CHECKED_VIDEOS, _CHECKED_FRAMES = 3, 4
_TOLERANCE_BITS, _ROUNDED_TOLERANCE_BITS = 1e-3, 0.05
"""How far a gaze point's LL may lie from the stored one, on average: in float32, and in a reduced precision."""


class _Model(msgspec.Struct):
    label: str
    name: str
    weights: dict[str, str]
    sha256: dict[str, str]
    citation: str
    precision: str
    device: str
    static: bool
    calibration: Scope | None
    future: int
    published_weights: bool
    trained_on_scored: bool


class _Dataset(msgspec.Struct):
    label: str
    name: str
    data: str | None
    split: str
    videos: tuple[str, ...] | None
    every: int
    subset: str | None
    gaze_digest: str
    empirical_sigma: float
    synthetic: bool
    revision: str | None
    notes: tuple[str, ...]
    citation: str


class _Video(msgspec.Struct):
    name: str
    path: str
    digest: str
    maps_digest: str | None
    info: VideoInfo
    dropped: int
    record: str
    baselines: str
    gold: str | None


class _Manifest(msgspec.Struct):
    created: str
    versions: dict[str, str | None]
    model: _Model
    dataset: _Dataset
    protocol: str
    metrics: tuple[str, ...]
    baselines: Baselines
    videos: tuple[_Video, ...]
    gold_entry: _Model | None = None


def unconverted() -> dict[Path, Manifest]:
    """Each manifest of format 1 that has not been converted, by its file, as far as the file alone tells."""
    found = {}
    for path in home("results").glob("runs/*/[!.]*.json"):
        old = read_json(path, _Manifest)
        if old and read_json(_marker(path), str) != old.created:
            found[path] = _manifest(old)
    return found


def convert(path: Path, manifest: Manifest, split: Split | None) -> tuple[Path, Manifest]:
    """Complete one of `unconverted` from its records and its model, and return it with its file.

    `split` is the one that it was scored on, if that is at hand. The new manifest is stored only once nothing in
    it is unknown; until then each reading tries again.
    """
    records = {video.name: record for video in manifest.videos if (record := read_record(video.record))}
    if len(records) < len(manifest.videos):
        return path, manifest
    clips = {clip.name: clip for clip in split.clips} if split else {}
    videos = {
        name: replace(video, frames=frames_digest(records[name].numbers), empirical_maps=_maps(clips.get(name)))
        for name, video in manifest.identity.videos.items()
    }
    identity = replace(manifest.identity, videos=videos)
    if split and split.groups_digest:
        identity = replace(identity, protocol_version=1, groups=split.groups_digest)
    identity = _with_model(identity, manifest.model, manifest, split)
    if manifest.gold_model and (gold := manifest.identity.gold_model):
        gold = replace(gold, videos={name: replace(video, inputs=None) for name, video in videos.items()})
        gold = _with_model(replace(gold, groups=identity.groups), manifest.gold_model, manifest, split)
        identity = replace(identity, gold_model=gold)
        manifest = replace(manifest, gold_model=_described(manifest.gold_model, gold))
    manifest = replace(manifest, identity=identity, model=_described(manifest.model, identity))
    if split is None or identity.model.code == UNCHECKED:
        return path, manifest
    manifest = replace(manifest, format=FORMAT)
    if not manifest_path(manifest).exists():
        write_manifest(manifest)
    write_json(_marker(path), manifest.created)
    return manifest_path(manifest), manifest


def _marker(path: Path) -> Path:
    """Beside a converted manifest, a file that holds when its run was made."""
    return path.with_name(f".{path.stem}.converted.json")


def _manifest(old: _Manifest) -> Manifest:
    model, gold, dataset = old.model, old.gold_entry, old.dataset
    is_of_maps = any(video.maps_digest for video in old.videos)
    options = RunOptions(
        data=dataset.data,
        split=dataset.split,
        weights=model.weights | (gold.weights if gold else {}),
        videos=dataset.videos,
        every=dataset.every,
        subset=dataset.subset,
        metrics=old.metrics,
        protocol=old.protocol,
        calibrate={"all": True, "likelihood": None, None: False if is_of_maps else None}[model.calibration],
        static=model.static,
        gold_model=gold.name if gold else None,
    )
    return Manifest(
        format=1,
        created=old.created,
        versions=old.versions,
        identity=replace(_identity(old, model), gold_model=_identity(old, gold) if gold else None),
        options=options,
        model=_entry(model),
        gold_model=_entry(gold) if gold else None,
        dataset=DatasetEntry(
            label=dataset.label,
            folder=None if dataset.name == dataset.label else dataset.name,
            synthetic=dataset.synthetic,
            revision=dataset.revision,
            notes=dataset.notes,
            citation=dataset.citation,
        ),
        baselines=old.baselines,
        videos=tuple(msgspec.convert(video, VideoEntry, from_attributes=True) for video in old.videos),
    )


def _identity(old: _Manifest, model: _Model) -> Identity:
    """Format 1 knew version 1 of everything. Without related videos, version 2 of a protocol gives the same."""
    is_of_maps = model.label.startswith("maps:")
    return Identity(
        prediction_version=1,
        protocol_version=2,
        convention=find_protocol(old.protocol).convention,
        model=MAPS if is_of_maps else Fingerprint(code=UNCHECKED, options="", weights=model.sha256),
        precision=model.precision,
        device=model.device,
        static=(None, model.future) if model.static else None,
        gaze=old.dataset.gaze_digest,
        groups=None,
        empirical_sigma=old.dataset.empirical_sigma,
        calibration=CalibrationIdentity(scope=model.calibration, version=1, videos={}) if model.calibration else None,
        videos={video.name: VideoIdentity(file=video.digest, inputs=video.maps_digest) for video in old.videos},
    )


def _entry(model: _Model) -> ModelEntry:
    return ModelEntry(
        label=model.label,
        location=model.name,
        weights=model.weights,
        citation=model.citation,
        future=model.future,
        published_weights=False if model.sha256 else None,
        unverified_files=not model.published_weights,
        trained_on_scored=model.trained_on_scored,
    )


def _described(entry: ModelEntry, identity: Identity) -> ModelEntry:
    """Format 1 called any weights published that it could not show to be others."""
    with suppress(SalzooError):
        (model,) = resolve([look_up_again(entry.location)], entry.weights, download=False)
        entry = replace(entry, random_weights=model.has_random_weights, uses_centerbias=model.spec.uses_centerbias)
        if model.fingerprint == identity.model:
            entry = replace(entry, sources=model.sources, reads=model.reads(identity.tasks))
        if model.states_version and model.checksums == identity.model.weights:
            unverified = entry.unverified_files and model.has_unverified_files
            return replace(entry, published_weights=model.published, unverified_files=unverified)
    return entry


def _maps(clip: Clip | None) -> str | None:
    return content_digest(clip.empirical_maps) if clip and clip.empirical_maps else None


def _with_model(identity: Identity, entry: ModelEntry, manifest: Manifest, split: Split | None) -> Identity:
    """A bundled model was at version 1. A third party's is as it is now if it still predicts the same."""
    try:
        model = look_up_again(entry.location)
        if isinstance(model, MapsFolder):
            return _with_maps(identity, model, manifest)
        fingerprint = model.stated_fingerprint(identity.model.weights, version=1)
        has_run = False
        if fingerprint is None:
            (model,) = resolve([look_up_again(entry.location)], entry.weights, download=False)
            fingerprint, has_run = _checked(model, identity, manifest, split)
        elif identity.precision != "fp32" and _rounded_otherwise(model):
            fingerprint = replace(fingerprint, code=DIFFERENT)
        elif identity.calibration and getattr(model.spec.load(), "output", None) == "logits":
            identity = _calibrated_on_logits(identity)
        static = (model.spec.past, model.spec.future) if identity.static else None
        identity = replace(identity, model=fingerprint, static=static)
        if has_run:
            for name, task in identity.tasks:
                model.note_inputs(name, task)
        return identity.read_by(model)
    except SalzooError as error:
        return replace(identity, model=replace(identity.model, code=MISREAD)) if _is_refusal(error) else identity


def _rounded_otherwise(model: ResolvedModel) -> bool:
    """Whether a bundled model's plugin says that reduced precision gave other numbers then than it does now."""
    plugin = importlib.import_module(model.plugin.module) if model.plugin else None
    return model.spec.name in getattr(plugin, "ROUNDED_OTHERWISE_IN_FORMAT_1", ())


def _is_refusal(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ContractError) or _is_refusal(error.__cause__))


def _calibrated_on_logits(identity: Identity) -> Identity:
    """Format 1 calibrated the exponential of logits, which overflowed, and moved with each frame's constant."""
    return replace(identity, calibration=identity.calibration and replace(identity.calibration, version=0))


def _with_maps(identity: Identity, model: MapsFolder, manifest: Manifest) -> Identity:
    """Format 1 kept no digest of a gold model's maps. They count as they are now unless they were written later."""
    videos, now = dict(identity.videos), identity.read_by(model).videos
    for name, video in identity.videos.items():
        if video.inputs is None:
            path = find_maps(model.folder, name)
            written = max(file.stat().st_mtime for file in (numbered_images(path) if path.is_dir() else [path]))
            if written <= datetime.fromisoformat(manifest.created).timestamp():
                videos[name] = now[name]
    for entry in manifest.videos:
        unchanged = videos[entry.name] == now[entry.name]
        if unchanged and open_maps(model.folder, entry.name, entry.info).are_logits:
            identity = _calibrated_on_logits(identity)
    return replace(identity, videos=videos)


def _checked(
    model: ResolvedModel, identity: Identity, manifest: Manifest, split: Split | None
) -> tuple[Fingerprint, bool]:
    """The model's fingerprint at the time, and whether it has now been run and found the same.

    A few of the stored frames are predicted again, since nothing else tells what its tensors were.
    """
    if split is None or model.checksums != identity.model.weights:
        return identity.model, False
    clips = {clip.name: clip for clip in split.clips}
    present = [video for video in manifest.videos if _is_unchanged(clips.get(video.name), video)]
    if not present:
        return identity.model, False
    if manifest.gold_model and model.location == manifest.gold_model.location != manifest.model.location:
        return model.fingerprint, False  # the manifest names no record of a gold model's own to compare with
    same = _predicts_the_same(model, manifest, split, clips, present)
    return (model.fingerprint if same else replace(identity.model, code=DIFFERENT)), same


def _is_unchanged(clip: Clip | None, video: VideoEntry) -> bool:
    return bool(clip and clip.video and content_digest(clip.video) == video.digest)


def _predicts_the_same(
    resolved: ResolvedModel, manifest: Manifest, split: Split, clips: Mapping[str, Clip], videos: list[VideoEntry]
) -> bool:
    """A calibrated result does not say which of the store's calibrations is its own, so any may match.

    One whose maps all underflowed to 0 ignores the model, and proves nothing.
    """
    from salzoo.models.load import load_models
    from salzoo.models.run import predict_together
    from salzoo.scoring.calibration import Calibrations
    from salzoo.scoring.density import grid_at, pixels

    stored = (read_json(path, Calibrations) for path in home("results").glob("calibrations/*.json"))
    fits = [fit for found in stored if found for fit in found.fits if fit.high > 0] if manifest.calibration else [None]
    models, errors = load_models([resolved], pick_device(None), "fp32"), []
    for entry in (videos[index] for index in spread(len(videos), _CHECKED_VIDEOS)):
        clip, record = clips[entry.name], read_record(entry.record)
        assert record is not None
        gaze = clip.require_gaze().on(record.numbers)
        frames = record.numbers[spread(len(record.numbers), _CHECKED_FRAMES)].tolist()
        with clip.open_video(split.centerbias(clip, manifest.baselines.sigma)) as video:
            batches = list(predict_together(models, video, frames, manifest.options.static))
        for frame, (batch,) in zip(frames, batches, strict=True):
            grids = (fit.apply(batch.raw_maps()[0]) if fit else batch.log_density[0].exp() for fit in fits)
            lls = (np.log2(grid_at(grid.cpu().numpy(), clip.info, *pixels(gaze.on([frame])))) for grid in grids)
            distances = (np.abs(ll - record.points["ll"][gaze.frame == frame]).mean() for ll in lls)
            errors.append(min(distances, default=np.inf))
    tolerance = _TOLERANCE_BITS if manifest.identity.precision == "fp32" else _ROUNDED_TOLERANCE_BITS
    return bool(np.mean(errors) < tolerance)
