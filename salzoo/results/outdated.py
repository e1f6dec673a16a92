"""Finds a dataset's stored results by its content, and tells which of them no longer describe the files on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from salzoo.core.arguments import checked
from salzoo.core.code import file_digest
from salzoo.core.errors import SalzooError, some
from salzoo.core.files import digest
from salzoo.data.dataset import Clip, Dataset, DatasetLike, dataset_name, load_dataset, registered
from salzoo.data.probe import content_digest
from salzoo.download.fetch import stored_folder
from salzoo.download.offline import offline
from salzoo.models.kinds import MapsFolder, ResolvedModel
from salzoo.models.resolve import PREDICTION_VERSION, look_up_again, look_up_registered, resolve
from salzoo.results import format1
from salzoo.results.identity import Identity, VideoIdentity, frames_digest
from salzoo.results.manifest import Manifest, ModelEntry
from salzoo.results.result import Result
from salzoo.results.store import read_manifests
from salzoo.scoring.protocols import CALIBRATION_VERSION, find_protocol
from salzoo.scoring.split import Split


@dataclass(eq=False)
class StoredRun:
    """A manifest in the store, with its paths brought up to date, and its standing today."""

    path: Path
    manifest: Manifest
    outdated: str | None
    """What has changed since it was computed."""
    same_data: bool
    """Whether the dataset has the gaze that it was scored on, and no video in place of one that was scored."""
    replaced: bool = False
    """Whether another run stands for it: a repeat of it, or the same command run on newer files."""

    def result(self) -> Result | None:
        """Its scores; None unless every record is whole."""
        return Result.read(self.manifest, outdated=self.outdated)


@checked
def stored_results(dataset: DatasetLike) -> list[Result]:
    """Every whole result for a dataset that a later run has not replaced, oldest first.

    One whose model, videos or gaze have changed since says so in `outdated`. Files that are merely gone, or a
    plugin that is no longer installed, outdate nothing.
    """
    return [result for run in stored_runs(dataset) if not run.replaced and (result := run.result())]


def stored_runs(dataset: DatasetLike) -> list[StoredRun]:
    """Every run on a dataset, oldest first. A study's runs are found by its content, wherever it lay."""
    stored = read_manifests() | format1.unconverted()
    finder, models = _Finder(dataset, stored.values()), partial(_model_at_hand, {})
    runs: dict[Path, StoredRun] = {}
    for path, manifest in stored.items():
        if not finder.owns(manifest):
            continue
        split = finder.split(manifest)
        if manifest.format == 1:
            path, manifest = format1.convert(path, manifest, split if _has_gaze_of(split, manifest) else None)
        manifest = finder.relocated(manifest)
        runs.setdefault(
            path, StoredRun(path, manifest, _changes(manifest, split, models), _has_data_of(split, manifest))
        )
    ordered = sorted(runs.values(), key=lambda run: (run.manifest.created, run.path.stat().st_mtime_ns))
    # An export tells what was current on its date, however long before that it was computed.
    by_news = sorted(ordered, key=lambda run: _date(run.manifest))
    _mark_superseded(by_news)
    _mark_replaced(by_news)
    return ordered


def resolve_again(entry: ModelEntry) -> ResolvedModel:
    """The model of a stored result as it is now. No server is asked."""
    model = look_up_again(entry.location).with_options(entry.given_options)
    return resolve([model], entry.weights, download=False)[0]


def split_at_hand(manifest: Manifest) -> Split | None:
    """The split behind a stored result as it is now, if it can be read without being downloaded again."""
    options = manifest.options
    dataset = _dataset_at_hand(manifest.dataset.location, options.data, options.split, manifest.protocol.name)
    return _split(dataset, options.split, options.protocol)


class _Finder:
    """Tells which manifests are of one dataset, and where its files lie today."""

    def __init__(self, dataset: DatasetLike, manifests: Iterable[Manifest]) -> None:
        self._location, self._is_study = dataset_name(dataset), registered(dataset) is None
        own = (m.options.data for m in manifests if m.dataset.location == self._location and not m.imported)
        self._copies = list(dict.fromkeys([*own, None]))
        self._split = cache(self._load)

    def owns(self, manifest: Manifest) -> bool:
        """A study owns the runs on its folder or on its content. One whose folder is gone may differ in part."""
        folder = manifest.dataset.folder
        if not self._is_study or folder is None:
            return not self._is_study and folder is None and manifest.dataset.label == self._location
        if folder == self._location and not manifest.imported:
            return True
        split = self.split(manifest)
        if split is None:
            return False
        files = {clip.name: clip.video for clip in split.dataset.clips}
        same_gaze = _has_gaze_of(split, manifest)
        same_videos = all(_digest(files.get(video.name)) == video.digest for video in manifest.videos)
        is_gone = manifest.imported or not Path(folder).exists()
        return (same_gaze or same_videos) if is_gone else (same_gaze and same_videos)

    def split(self, manifest: Manifest) -> Split | None:
        """The split that it was scored on, as that is now."""
        return self._split(self._data(manifest), manifest.options.split, manifest.options.protocol)

    def relocated(self, manifest: Manifest) -> Manifest:
        """The manifest with the paths that the dataset and its videos have now."""
        split, dataset = self.split(manifest), manifest.dataset
        files = {clip.name: str(clip.video) for clip in split.dataset.clips if clip.video} if split else {}
        if self._is_study:
            dataset = replace(dataset, folder=self._location, label=split.dataset.name if split else dataset.label)
        return replace(
            manifest,
            dataset=dataset,
            options=replace(manifest.options, data=self._data(manifest)),
            videos=tuple(replace(video, path=files.get(video.name, video.path)) for video in manifest.videos),
        )

    def _data(self, manifest: Manifest) -> str | None:
        """The copy of a registered dataset that it was scored on or, if that is gone, any with the same gaze."""
        options = manifest.options
        if self._is_study or (not manifest.imported and self._split(options.data, options.split, options.protocol)):
            return options.data
        splits = ((data, self._split(data, options.split, options.protocol)) for data in self._copies)
        return next((data for data, split in splits if _has_gaze_of(split, manifest)), options.data)

    def _load(self, data: str | None, split: str | None, protocol: str) -> Split | None:
        return _split(_dataset_at_hand(self._location, data, split, protocol), split, protocol)


def _dataset_at_hand(location: str, data: str | None, split: str | None, protocol: str) -> Dataset | None:
    """The dataset as the files on disk have it; None if any that it needs are absent."""
    with suppress(SalzooError), offline():
        spec = registered(location)
        if not spec and not Path(location).is_absolute():  # its plugin is gone, and a folder has its name
            return None
        if spec and not data and (spec.tree or spec.archives):
            folder = stored_folder(spec)
            if not folder or not folder.is_dir():
                return None
        annotation = find_protocol(protocol).uses_annotation
        return load_dataset(location, data=data, split=split, videos=(), annotation=annotation)
    return None


def _split(dataset: Dataset | None, name: str | None, protocol: str) -> Split | None:
    return Split(dataset, str(name), find_protocol(protocol)) if dataset else None


def _has_gaze_of(split: Split | None, manifest: Manifest) -> bool:
    return split is not None and _gaze_digest(split) == manifest.identity.gaze


def _has_data_of(split: Split | None, manifest: Manifest) -> bool:
    videos = manifest.videos
    return _has_gaze_of(split, manifest) and all(_digest(video.path) in (None, video.digest) for video in videos)


def _gaze_digest(split: Split) -> str:
    """Empty for a split that no longer exists or has lost all its gaze."""
    with suppress(SalzooError):
        return split.gaze_digest
    return ""


def _digest(path: Path | str | None) -> str | None:
    with suppress(SalzooError, OSError):
        return content_digest(Path(path)) if path else None
    return None


_ModelAtHand = Callable[[ModelEntry], ResolvedModel | None]


def _model_at_hand(found: dict[str, ResolvedModel | None], entry: ModelEntry) -> ResolvedModel | None:
    """The model with its files and its fingerprint, if it can be had without downloading."""
    key = digest(entry.location, entry.weights, entry.given_options)
    if key not in found:
        found[key] = None
        with suppress(SalzooError):
            model = resolve_again(entry)
            _ = model.fingerprint
            model.drop_network()
            found[key] = model
    return found[key]


def _changes(manifest: Manifest, split: Split | None, models: _ModelAtHand) -> str | None:
    """Compare its identity with the one that its command would have now, as far as the files for that are here."""
    stored = manifest.identity
    if stored.model.code == format1.DIFFERENT:
        return "its plugin or its weights have changed"
    if stored.model.code == format1.MISREAD:
        return "its output was misread, and salzoo now refuses it"
    now = _with_model(_with_data(stored, manifest, split), manifest.model, manifest.imported, models)
    if stored.gold_model and manifest.gold_model:
        gold = _with_data(stored.gold_model, manifest, split)
        now = replace(now, gold_model=_with_model(gold, manifest.gold_model, manifest.imported, models))
    local = (entry for entry in (manifest.model, manifest.gold_model) if entry and not manifest.imported)
    unbuilt = [
        clause for entry in local if not (entry.in_memory or models(entry)) for clause in _unbuilt(entry, stored)
    ]
    return ", and ".join(stored.changes(now) or unbuilt) or None


def _unbuilt(entry: ModelEntry, identity: Identity) -> list[str]:
    """How a model that cannot be built differs from what was scored, going by those of its files that exist."""
    changed = _changed(entry.sources)
    known = {own for model in (identity, identity.gold_model) if model for own in model.model.weights.values()}
    changed += [path for path in entry.weights.values() if _digest(path) not in (None, *known)]
    if changed:
        return [
            f"{some(dict.fromkeys(Path(path).name for path in changed), 2)} changed, and {entry.label} does not load"
        ]
    with suppress(SalzooError):
        model = look_up_again(entry.location).with_options(entry.given_options)
        if entry.plugin and digest(model.spec.options) != digest(entry.options):
            return [f"the options of {entry.label} changed, and it does not load"]
    return []


def _changed(files: Mapping[str, str | None]) -> list[str]:
    """The files that exist, and no longer have the digest given."""
    return [path for path, known in files.items() if file_digest(Path(path)) not in (None, known)]


def _with_data(identity: Identity, manifest: Manifest, split: Split | None) -> Identity:
    """The identity with today's versions of the host, and with the dataset as it is now."""
    clips = {clip.name: clip for clip in split.dataset.clips} if split else {}
    paths = {name: clip.video for name, clip in clips.items()} | {v.name: v.path for v in manifest.videos}

    def video_now(name: str, video: VideoIdentity, clip: Clip | None) -> VideoIdentity:
        video = replace(video, file=_digest(paths.get(name)) or video.file)
        if clip and video.empirical_maps:
            video = replace(video, empirical_maps=_digest(clip.empirical_maps) or video.empirical_maps)
        if split and clip and clip.gaze and video.frames and manifest.options.subset in split.dataset.subsets:
            frames = split.frames(clip, manifest.options.every, manifest.options.subset)
            video = replace(video, frames=frames_digest(frames))
        return video

    identity = identity.each_video(lambda name, video: video_now(name, video, clips.get(name)))
    calibration = replace(identity.calibration, version=CALIBRATION_VERSION) if identity.calibration else None
    identity = replace(
        identity,
        prediction_version=PREDICTION_VERSION,
        protocol_version=manifest.protocol.version,
        calibration=calibration,
    )
    if split is None:
        return identity
    gaze = _gaze_digest(split)
    groups = split.groups_digest if gaze else None
    return replace(identity, gaze=gaze, groups=groups, empirical_sigma=split.dataset.empirical_sigma)


def _with_model(identity: Identity, entry: ModelEntry, imported: bool, models: _ModelAtHand) -> Identity:
    """The identity with the model as it is now. Without its files, only a bundled plugin's version can be told."""
    if entry.in_memory:
        return identity
    model = None if imported else models(entry)
    if _reads_otherwise(entry, model):
        identity = identity.each_video(lambda _, video: replace(video, inputs="changed"))
    if model is None:
        with suppress(SalzooError):
            bundled = look_up_registered(entry.location) if imported else look_up_again(entry.location)
            bundled = bundled.with_options(entry.given_options)
            return replace(identity, model=bundled.stated_fingerprint(identity.model.weights) or identity.model)
        return identity
    if identity.model.code == format1.UNCHECKED:
        return replace(identity, model=replace(identity.model, weights=model.checksums))

    def with_maps(name: str, video: VideoIdentity) -> VideoIdentity:
        with suppress(SalzooError):
            return replace(video, inputs=model.inputs_digest(name, video.task))
        return video

    if isinstance(model, MapsFolder):
        identity = identity.each_video(with_maps)
    static = (model.spec.past, model.spec.future) if identity.static else None
    return replace(identity, model=model.fingerprint, static=static)


def _reads_otherwise(entry: ModelEntry, model: ResolvedModel | None) -> bool:
    """Whether anything has changed that the model took in as it ran."""
    built = {leaf.label: leaf.third_party for leaf in model.leaves if leaf.third_party} if model else {}
    return any(
        _changed(reads.files) or (label in built and built[label].would_read_other_than(reads))
        for label, reads in entry.reads.items()
    )


def _date(manifest: Manifest) -> str:
    return manifest.export.date if manifest.export else manifest.created


def _origin(manifest: Manifest) -> str:
    """Equal for the runs of one model of this machine, or of one model of another."""
    if manifest.imported:
        return manifest.export.origin if manifest.export else manifest.run_id
    return manifest.model.location


def _mark_superseded(runs: list[StoredRun]) -> None:
    """An imported model, or one in memory, cannot be looked at. Its latest run tells what it is now."""
    unseen = [run for run in runs if not run.manifest.is_repeatable]
    latest = {_origin(run.manifest): run.manifest.identity.model for run in unseen}
    for run in unseen:
        identity = run.manifest.identity
        changes = identity.model_changes(replace(identity, model=latest[_origin(run.manifest)]))
        run.outdated = run.outdated or ", and ".join(changes) or None


def _mark_replaced(runs: list[StoredRun]) -> None:
    """Of runs that repeat one another, or that differ only in files that have changed, one is left to stand."""
    repeats, commands = defaultdict(list), defaultdict(list)
    for run in runs:
        repeats[digest(run.manifest.identity, run.manifest.model.label, run.manifest.options.protocol)].append(run)
    for alike in repeats.values():
        best = max(reversed(alike), key=_preference)
        for run in alike:
            run.replaced = run is not best
    for run in runs:
        if not run.replaced or run.manifest.imported:  # an import that repeats a run still renews those before it
            options = replace(run.manifest.options, metrics=("ll",), device=None, precision="auto", calibrate=None)
            commands[digest(_origin(run.manifest), options, run.manifest.calibration)].append(run)
    for alike in commands.values():
        for index, run in enumerate(alike):
            later = alike[index + 1 :]
            if run.outdated:
                run.replaced |= bool(later) or any(not other.outdated for other in alike)
            else:
                run.replaced |= any(not other.outdated and _renews(other, run) for other in later)


def _preference(run: StoredRun) -> tuple[bool, bool, int]:
    """Among repeats a current run comes first, then one of this machine, then the import with the most metrics."""
    manifest = run.manifest
    return not run.outdated, not manifest.imported, len(manifest.options.metrics) if manifest.imported else 0


def _renews(later: StoredRun, run: StoredRun) -> bool:
    """Whether a later run of the same command has the same precision, device and videos, and so takes its place."""
    old, new = run.manifest.identity, later.manifest.identity
    if run.manifest.export and (old == new or run.manifest.export == later.manifest.export):
        return False
    return (old.precision, old.device, old.videos.keys()) == (new.precision, new.device, new.videos.keys())
