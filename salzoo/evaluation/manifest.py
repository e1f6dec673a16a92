"""What a finished run leaves for each model: who, what and how, and the keys of its records."""

from pathlib import Path

import msgspec

from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, read_json, write_json
from salzoo.core.home import home
from salzoo.data.probe import VideoInfo
from salzoo.evaluation.records import FORMAT, Baselines


class ModelEntry(msgspec.Struct, frozen=True, kw_only=True):
    """The model, as it was when it ran."""

    label: str
    name: str
    """What finds it again: its label, or an absolute path."""
    weights: dict[str, str]
    """The files that were given in place of the published ones, as `--weights` takes them."""
    sha256: dict[str, str]
    identity: str
    citation: str
    precision: str
    device: str
    static: bool
    calibration: str | None
    """Which metrics saw a calibrated density: `all` or `likelihood`."""
    future: int
    published_weights: bool
    trained_on_scored: bool


class DatasetEntry(msgspec.Struct, frozen=True, kw_only=True):
    """The dataset and the selection from it."""

    label: str
    name: str
    """What finds it again: its label, or an absolute path."""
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


class VideoEntry(msgspec.Struct, frozen=True, kw_only=True):
    """One video, and the keys of what is stored about it."""

    name: str
    path: str
    digest: str
    maps_digest: str | None
    info: VideoInfo
    dropped: int
    record: str
    baselines: str
    gold: str | None
    """With a gold model, the record whose `frame_gold` replaces that of `baselines`."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """Scores are not kept here. They are pooled from the records on reading."""

    format: int = FORMAT
    created: str
    versions: dict[str, str | None]
    model: ModelEntry
    dataset: DatasetEntry
    protocol: str
    protocol_version: int
    metrics: tuple[str, ...]
    """Those asked for. The records may hold more."""
    gold_model: str | None
    baselines: Baselines
    videos: tuple[VideoEntry, ...]
    gold_entry: ModelEntry | None = None
    """The gold model, as it was when it ran."""


class _Versioned(msgspec.Struct):
    format: int


def write_manifest(manifest: Manifest) -> None:
    """Store it in place of any earlier run of the same model on the same selection."""
    model, dataset = manifest.model, manifest.dataset
    slot = digest(
        (model.name, model.weights, model.static, model.calibration),
        (
            dataset.data,
            dataset.split,
            [video.name for video in manifest.videos],
            dataset.every,
            dataset.subset,
        ),
        (manifest.protocol, manifest.gold_model),
    )
    write_json(_folder(dataset.name) / f"{slot}.json", manifest)


def read_manifests(dataset: str) -> list[Manifest]:
    """Those of a dataset, named as in `DatasetEntry.name`, oldest first. A damaged one is passed over."""
    found = []
    for path in _folder(dataset).glob("[!.]*.json"):
        versioned = read_json(path, _Versioned)
        if versioned and versioned.format > FORMAT:
            raise SalzooError(f"{path} is in format {versioned.format}, from a newer salzoo. Upgrade to open it.")
        if manifest := read_json(path, Manifest):
            found.append(manifest)
    return sorted(found, key=lambda manifest: manifest.created)


def _folder(dataset: str) -> Path:
    return home("results") / "runs" / digest(dataset)
