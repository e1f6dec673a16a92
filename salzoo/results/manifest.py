"""The manifest of a run: its options, its identity, and a description of what it was run on."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from salzoo.core.errors import SalzooError, require_known
from salzoo.core.files import digest
from salzoo.data.probe import VideoInfo, content_digest
from salzoo.models.fingerprint import GOLD, MAPS, Reads
from salzoo.models.options import option_text
from salzoo.models.precision import PRECISIONS
from salzoo.results.identity import Identity, Scope
from salzoo.scoring.fitting import GoldParameters
from salzoo.scoring.protocols import METRICS, Protocol, find_protocol

FORMAT = 2
Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")]


class RunOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options of `salzoo run` that bear on a result. `salzoo.evaluate` describes each."""

    data: str | None = None
    split: str | None = None
    weights: dict[str, str] = {}
    option: dict[str, Any] = {}
    videos: tuple[str, ...] | None = None
    every: int = 1
    subset: str | None = None
    metrics: tuple[str, ...] = tuple(METRICS)
    protocol: str = "salzoo"
    calibrate: bool | None = None
    static: bool = False
    gold_model: str | None = None
    device: str | None = None
    precision: str = "auto"

    def __post_init__(self) -> None:
        if not self.metrics:
            raise SalzooError("Name at least one metric.")
        require_known("metric", self.metrics, METRICS)
        require_known("precision", [self.precision], PRECISIONS)
        if not find_protocol(self.protocol).per_frame_gold and self.gold_model:
            raise SalzooError("--gold-model belongs to the paper's gold standard; add --protocol saltempto.")

    @property
    def why_gold_is_refused(self) -> str | None:
        """Why `gold` cannot be scored with these options; None if they allow it."""
        if find_protocol(self.protocol).convention != "mit":
            return f"the {self.protocol} protocol scores all viewers' gaze on one map, so none can be left out"
        if self.gold_model:
            return "a gold model is kept only at the gaze points, and not as maps. Run gold without --gold-model"
        return None

    def arguments(self) -> list[str]:
        """The options that are not at their defaults, as they are typed on the command line."""
        words, defaults = [], RunOptions()
        for name, value in msgspec.structs.asdict(self).items():
            flag = name.replace("_", "-")
            if value == getattr(defaults, name):
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif isinstance(value, dict):
                words += [word for key, item in value.items() for word in (f"--{flag}", f"{key}={option_text(item)}")]
            else:
                words += [f"--{flag}", ",".join(value) if isinstance(value, tuple) else str(value)]
        return words


class Baselines(msgspec.Struct, frozen=True):
    """What was fitted for a split. None where it cannot be computed."""

    sigma: float | None
    centerbias_ll: float | None
    """Over all the split's gaze."""
    gold: GoldParameters | None
    frame_gold: GoldParameters | None

    def gold_under(self, protocol: Protocol) -> GoldParameters | None:
        """The gold standard against which a protocol takes IGE."""
        return self.frame_gold if protocol.per_frame_gold else self.gold


class ModelEntry(msgspec.Struct, frozen=True, kw_only=True):
    """A description of the model as it was when it ran."""

    label: str
    location: str
    """What finds it again: its label, or an absolute path."""
    weights: dict[str, str]
    """The files that were given in place of the published ones, as `--weights` takes them."""
    options: dict[str, Any] = {}
    """The arguments of its constructor."""
    given_options: dict[str, Any] = {}
    """Those of them that `--option` set."""
    in_memory: bool = False
    """Whether it was an object in the caller's Python session, which nothing finds again."""
    plugin: str | None = None
    plugin_version: str | None = None
    citation: str
    future: int
    uses_centerbias: bool = False
    """Whether it takes a dataset's centre bias as an input, where there is one."""
    published_weights: bool | None
    """Whether its weights are known to be the published ones; None if it has none."""
    unverified_files: bool
    """Whether a file took the place of a published one, and is not known to be the same."""
    trained_on_scored: bool
    random_weights: bool = False
    """Whether it was untrained."""
    sources: dict[str, str] = {}
    """A digest of each file that it was built from, by which it is known if it can no longer be built."""
    reads: dict[str, Reads] = {}
    """What it took in as it ran, by its label or by those of its members."""


class Export(msgspec.Struct, frozen=True):
    """Where and when a run was exported."""

    origin: str
    """A digest that is the same whenever one store exports a model of one location, weights files and options."""
    date: str


class DatasetEntry(msgspec.Struct, frozen=True, kw_only=True):
    """A description of the dataset."""

    label: str
    folder: str | None
    """Where a study lay; None for a registered dataset."""
    synthetic: bool
    revision: str | None
    notes: tuple[str, ...]
    citation: str

    @property
    def location(self) -> str:
        """What finds it again: a study's folder, or a registered dataset's name."""
        return self.folder or self.label


class VideoEntry(msgspec.Struct, frozen=True, kw_only=True):
    """One video, and the keys of the records about it."""

    name: str
    path: str | None
    """Where its file lay; None in a result from another machine."""
    digest: str
    info: VideoInfo
    dropped: int
    group: str | None = None
    """Its group of related footage."""
    record: Key
    baselines: Key
    gold: Key | None
    """With a gold model, the record whose `frame_gold` replaces that of `baselines`."""
    centerbias: Key | None = None
    """The record of the centre bias's other metrics on the same frames, if any were asked for."""

    @property
    def footage(self) -> str:
        """Its group or, if it has none, its own name."""
        return self.group or self.name

    @property
    def is_at_hand(self) -> bool:
        """Whether the file at `path` is still the one that was scored."""
        with suppress(SalzooError, OSError):
            return self.path is not None and content_digest(Path(self.path)) == self.digest
        return False


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """One model's run. Its scores are not kept here, but pooled from the records on reading."""

    format: int = FORMAT
    created: str
    versions: dict[str, str | None]
    """The versions of salzoo and of the libraries that made the numbers."""
    identity: Identity
    options: RunOptions
    model: ModelEntry
    gold_model: ModelEntry | None
    dataset: DatasetEntry
    baselines: Baselines
    videos: tuple[VideoEntry, ...]
    imported: bool = False
    """Whether it came from `salzoo results import`. What it names is then never looked up or run."""
    export: Export | None = None

    @property
    def protocol(self) -> Protocol:
        """The protocol that it was scored under, as that is today."""
        return find_protocol(self.options.protocol)

    @property
    def calibration(self) -> Scope | None:
        """Which metrics saw a calibrated density."""
        return self.identity.calibration.scope if self.identity.calibration else None

    @property
    def is_of_maps(self) -> bool:
        """Whether the model is a folder of precomputed maps."""
        return self.identity.model == MAPS

    @property
    def is_of_gold(self) -> bool:
        """Whether it is the gold standard that was scored, in the place of a model."""
        return self.identity.model == GOLD

    @property
    def is_repeatable(self) -> bool:
        """Whether its command names a model that this machine had."""
        return not (self.imported or self.model.in_memory)

    @property
    def records(self) -> set[str]:
        """The keys of all the records behind its scores."""
        return {key for own in self.videos for key in (own.record, own.baselines, own.gold, own.centerbias) if key}

    @property
    def run_id(self) -> str:
        """A name that differs between any two manifests of which neither repeats the other."""
        model, options = self.model, self.options
        where = (
            model.location,
            model.weights,
            model.given_options,
            self.dataset.location,
            options.data,
            options.gold_model,
        )
        return digest(
            self.identity, options.protocol, options.split, options.subset, where, self.export or self.imported
        )

    @property
    def exact_options(self) -> RunOptions:
        """Its options, with the device and the precision that were chosen for it."""
        precisions = {own.precision for own in (self.identity, self.identity.gold_model) if own and own.model != MAPS}
        precision = precisions.pop() if len(precisions) == 1 and precisions < set(PRECISIONS) else None
        return msgspec.structs.replace(
            self.options, device=self.identity.device, precision=precision or self.options.precision
        )

    @property
    def exact_command(self) -> str | None:
        """The command that gives just its numbers; None if there is none.

        None can name a model in memory, or fit a gold model's share of the ceiling on other videos than it scores.
        """
        gold = self.identity.gold_model
        if self.model.in_memory or (gold and gold.videos.keys() != self.identity.videos.keys()):
            return None
        return self.command(self.exact_options)

    def only(self, videos: Collection[str]) -> "Manifest":
        """The manifest of some of its videos, with the same baselines and calibration."""
        require_known("video", videos, self.identity.videos, "in this result")
        if not videos:
            raise SalzooError("Name at least one video.")
        kept = {name: video for name, video in self.identity.videos.items() if name in videos}
        if len(kept) == len(self.videos):
            return self
        return msgspec.structs.replace(
            self,
            identity=msgspec.structs.replace(self.identity, videos=kept),
            options=msgspec.structs.replace(self.options, videos=tuple(kept)),
            videos=tuple(video for video in self.videos if video.name in kept),
        )

    def command(self, options: RunOptions | None = None, model: str | None = None) -> str:
        """The command that was run, or the same with other options or another model."""
        arguments = (options or self.options).arguments()
        return shlex.join(["salzoo", "run", model or self.model.location, self.dataset.location, *arguments])
