"""The kinds of resolved model, each with its spec, files and fingerprint. A bundled model is not built for that."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, sha256
from salzoo.core.plugins import Plugin, model_plugin
from salzoo.core.specs import ModelSpec
from salzoo.download.fetch import fetch_file, is_published
from salzoo.models import tuned
from salzoo.models.fingerprint import GOLD, MAPS, Fingerprint, Reads, joined_fingerprint
from salzoo.models.options import MAIN_ROLE, options_suffix

if TYPE_CHECKING:
    from salzoo.models.interface import Predictor
    from salzoo.models.run import Model
    from salzoo.models.third_party import ThirdPartyModel

TUNED_ROLE = "tuned"


@dataclass(eq=False, kw_only=True)
class ResolvedModel:
    """A registered model with the files that it will load. The other kinds of model are its subclasses."""

    label: str
    """Its name in tables."""
    spec: ModelSpec
    location: str
    """What finds it again from any folder: its label, or an absolute path."""
    plugin: Plugin | None = None
    members: tuple["ResolvedModel", ...] = ()
    files: dict[str, Path] = field(default_factory=dict)
    given: frozenset[str] = frozenset()
    """The roles that `--weights` filled."""
    given_options: dict[str, Any] = field(default_factory=dict)
    """The constructor's arguments that `--option` set."""

    @property
    def base_label(self) -> str:
        """Its label without the options that were given."""
        return self.label.removesuffix(options_suffix(self.given_options))

    @property
    def roles(self) -> list[str]:
        """The roles that `--weights` may fill."""
        return list(self.spec.files)

    @property
    def leaves(self) -> list["ResolvedModel"]:
        """The models that read frames for this one: itself, or an ensemble's members."""
        return [leaf for member in self.members for leaf in member.leaves] or [self]

    @property
    def script_folder(self) -> Path | None:
        """A folder that Python must be able to import from while the model's code runs."""
        return None

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by role; for an ensemble, by member and role."""
        own = {role: sha256(path) for role, path in self.files.items()}
        return own | {f"{m.label}/{role}": value for m in self.members for role, value in m.checksums.items()}

    @property
    def sources(self) -> dict[str, str]:
        """The `file_digest` of each file that it is built from, by absolute path. Bundled code is left out."""
        found = {str(path): sha256(path) for path in self.files.values()}
        for other in filter(None, (self.third_party, *self.members)):
            found |= other.sources
        return found

    @property
    def states_version(self) -> bool:
        """Whether its code ships with salzoo, and so states a version that salzoo's tests guard."""
        return self.plugin is not None and self.plugin.stated_version is not None

    @cached_property
    def third_party(self) -> "ThirdPartyModel | None":
        """The model, built and examined, if its code states no version."""
        if self.states_version:
            return None
        from salzoo.models.third_party import ThirdPartyModel

        return ThirdPartyModel(self)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """Equal for models that predict the same, wherever their files lie and whatever their description says."""
        checksums = self.checksums
        own = self.third_party.fingerprint if self.third_party else self._stated()
        return joined_fingerprint([own, *(member.fingerprint for member in self.members)], checksums)

    def stated_fingerprint(self, weights: dict[str, str], version: int | None = None) -> Fingerprint | None:
        """Its fingerprint with weights of those checksums, at its plugin's version or at `version`.

        No file is needed. None if any of its code is a third party's.
        """
        members = [own for member in self.members if (own := member.stated_fingerprint({}, version))]
        if not self.states_version or len(members) < len(self.members):
            return None
        return joined_fingerprint([self._stated(version), *members], weights)

    def _stated(self, version: int | None = None) -> Fingerprint:
        assert self.plugin is not None
        code = f"{self.spec.loader.partition(':')[2]} version {version or self.plugin.stated_version}"
        return Fingerprint(code=code, options=digest(self.spec.options), weights={})

    @property
    def published(self) -> bool | None:
        """Whether its weights are known to be the published ones; None if it has no weights."""
        if not self.checksums:
            return False if self.fingerprint.tensors else None
        return not self.has_unverified_files and all(leaf.spec.files for leaf in self.leaves if leaf.files)

    @property
    def has_random_weights(self) -> bool:
        """Whether its predictions come from weights that were drawn at random and never replaced."""
        own = self.third_party is not None and bool(self.third_party.random_tensors)
        return own or any(member.has_random_weights for member in self.members)

    @property
    def has_unverified_files(self) -> bool:
        """Whether a file was given or adopted by hand and is not known to be the published one."""
        return any(member.has_unverified_files for member in self.members) or any(
            role not in self.spec.files or not is_published(self.spec.files[role], self.spec, self.files[role])
            for role in self.roles
            if role in self.files
        )

    def inputs_digest(self, video: str, task: str) -> str | None:
        """A digest of whatever the model reads to predict a video, other than the video and its own weights.

        `task` is a digest of the video's content, of the frames wanted, and of how the model is run.
        """
        own = [model.third_party.inputs_digest((video, task)) for model in self.leaves if model.third_party]
        return digest(own) if any(own) else None

    def note_inputs(self, video: str, task: str) -> None:
        """After predicting a video, settle its `inputs_digest`. It is an error if those inputs changed meanwhile."""
        for model in self.leaves:
            if model.third_party:
                model.third_party.note_inputs((video, task))

    def reads(self, tasks: Sequence[tuple[str, str]]) -> dict[str, Reads]:
        """All that lies behind the `inputs_digest` of those videos and tasks, by the member that read it."""
        found = {model.label: model.third_party.reads(tasks) for model in self.leaves if model.third_party}
        return {label: reads for label, reads in found.items() if reads}

    def drop_network(self) -> None:
        """Free any network that was built only to find the fingerprint."""
        for model in self.leaves:
            if model.third_party:
                model.third_party.network = None

    def was_trained_on(self, dataset: str, split: str | None, video: str, video_digest: str) -> bool:
        """Whether its weights are known to have seen the gaze on a video."""
        by_name = video in self.spec.seen.get(dataset, ())
        by_content = any(video_digest in videos.values() for videos in self.spec.seen.values())
        return by_name or by_content or bool({dataset, f"{dataset}/{split}"} & set(self.spec.trained_on))

    def with_options(self, options: Mapping[str, Any]) -> "ResolvedModel":
        """With those arguments for its constructor, which its label then shows."""
        if not options:
            return self
        if isinstance(self, MapsFolder | ObjectModel):
            raise SalzooError(f"{self.label} is not built by salzoo, and so takes no options.")
        spec = msgspec.structs.replace(self.spec, options={**self.spec.options, **options})
        return replace(self, spec=spec, label=self.label + options_suffix(options), given_options=dict(options))

    def with_files(self, assigned: Mapping[tuple[str, str], Path], refresh: bool) -> "ResolvedModel":
        """With the files assigned to its label and roles, and the published ones for the rest."""
        given = {role: path for (label, role), path in assigned.items() if label == self.base_label}
        fetched = {
            role: fetch_file(s, self.spec, refresh=refresh) for role, s in self.spec.files.items() if role not in given
        }
        members = tuple(member.with_files(assigned, refresh) for member in self.members)
        return replace(self, files=self.files | fetched | given, members=members, given=frozenset(given))


@dataclass(eq=False, kw_only=True)
class TunedModel(ResolvedModel):
    """A registered architecture with weights from `salzoo finetune`."""

    record: tuned.TunedRecord

    def was_trained_on(self, dataset: str, split: str | None, video: str, video_digest: str) -> bool:
        by_name = (
            self.record.dataset == dataset and video in self.record.seen
        ) or f"{dataset}/{video}" in self.record.seen
        by_content = video_digest in self.record.seen.values()
        return by_name or by_content or super().was_trained_on(dataset, split, video, video_digest)


@dataclass(eq=False, kw_only=True)
class ScriptModel(ResolvedModel):
    """A class in a loose Python file."""

    script: Path

    @property
    def roles(self) -> list[str]:
        return [MAIN_ROLE]

    @property
    def script_folder(self) -> Path:
        return self.script.parent

    def with_files(self, assigned: Mapping[tuple[str, str], Path], refresh: bool) -> ResolvedModel:
        """A script declares no reach into the past or the future, so that is read off its network."""
        model = super().with_files(assigned, refresh)
        assert model.third_party is not None
        past, future = model.third_party.reach
        model.spec = msgspec.structs.replace(model.spec, past=past, future=future)
        return model


@dataclass(eq=False, kw_only=True)
class MapsFolder(ResolvedModel):
    """A folder of precomputed maps."""

    folder: Path
    _digests: dict[str, str] = field(default_factory=dict)

    @property
    def states_version(self) -> bool:
        return True

    def _stated(self, version: int | None = None) -> Fingerprint:
        return MAPS

    def inputs_digest(self, video: str, task: str) -> str:
        if video not in self._digests:
            self._digests[video] = self._digest_now(video)
        return self._digests[video]

    def note_inputs(self, video: str, task: str) -> None:
        if self.inputs_digest(video, task) != self._digest_now(video):
            raise SalzooError(f"The maps of {video} in {self.folder} changed during the run. Repeat it.")

    def _digest_now(self, video: str) -> str:
        from salzoo.models.precomputed import find_maps, maps_digest  # imports NumPy, which listing does without

        return maps_digest(find_maps(self.folder, video))


@dataclass(eq=False, kw_only=True)
class ObjectModel(ResolvedModel):
    """A model in the caller's memory. Nothing tells what its code does, so no stored record ever stands in for it."""

    source: "Predictor | Model"
    tensors: str | None
    settings: str
    is_named: bool = False
    """Whether the caller gave it a name under which to store its results."""
    _token: str = field(default_factory=secrets.token_hex)

    @property
    def states_version(self) -> bool:
        return True

    def _stated(self, version: int | None = None) -> Fingerprint:
        return Fingerprint(
            code="an object in memory", options="", weights={}, tensors=self.tensors, settings=self.settings
        )

    def inputs_digest(self, video: str, task: str) -> str:
        return self._token

    @property
    def loaded(self) -> "Model | None":
        """What `load_model` returned, if the model came from there."""
        from salzoo.models.run import Model

        return self.source if isinstance(self.source, Model) else None

    @property
    def has_random_weights(self) -> bool:
        return self.loaded is not None and self.loaded.is_untrained

    @property
    def script_folder(self) -> Path | None:
        return self.loaded.resolved.script_folder if self.loaded else None

    def was_trained_on(self, dataset: str, split: str | None, video: str, video_digest: str) -> bool:
        return self.loaded is not None and self.loaded.resolved.was_trained_on(dataset, split, video, video_digest)

    def named(self, name: str) -> "ObjectModel":
        """The same model, to be stored under `name`."""
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise SalzooError(f"A model's name is a line of text, not {name!r}.")
        if model_plugin(name.partition(":")[0]):
            raise SalzooError(f"'{name}' is a registered model's name. Choose another.")
        return replace(self, label=name, location=f"<{name}>", is_named=True)


@dataclass(eq=False, kw_only=True)
class GoldStandard(ResolvedModel):
    """The gold standard in the place of a model. It is made of a dataset's gaze, so it is never built or run."""

    label: str = "gold"
    location: str = "gold"
    spec: ModelSpec = field(default_factory=lambda: ModelSpec(name="gold", loader=""))

    @property
    def states_version(self) -> bool:
        return True

    def _stated(self, version: int | None = None) -> Fingerprint:
        return GOLD
