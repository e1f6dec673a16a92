"""Finds plugins through their entry points, and reads `registry.yaml`, which describes the bundled ones."""

import functools
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pluggy
import yaml

from salzoo.core import specs
from salzoo.core.code import library_version
from salzoo.core.errors import SalzooError, unknown
from salzoo.core.specs import GROUP, DatasetSpec, ModelSpec, Spec

S = TypeVar("S", bound=Spec)
_Entries = dict[str, dict[str, Any]]


class CommunityPlugin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A plugin that lives in its own package. `install` is what follows `pip install`."""

    name: str
    summary: str
    install: str


class _Sections(msgspec.Struct, forbid_unknown_fields=True):
    models: _Entries = {}
    datasets: _Entries = {}
    community: tuple[CommunityPlugin, ...] = ()


class Registry(msgspec.Struct, frozen=True):
    """A validated registry file."""

    models: tuple[ModelSpec, ...]
    datasets: tuple[DatasetSpec, ...]
    community: tuple[CommunityPlugin, ...]


def bundled_models(package: str) -> list[ModelSpec]:
    """The registry's models whose code is in `package`."""
    return _within(package, registry().models)


def bundled_datasets(package: str) -> list[DatasetSpec]:
    """The registry's datasets whose code is in `package`."""
    return _within(package, registry().datasets)


def registry() -> Registry:
    """The file that `SALZOO_REGISTRY` names, or else the one that ships with salzoo."""
    packaged = Path(__file__).parents[1] / "registry.yaml"
    shipped = packaged if packaged.exists() else packaged.parents[1] / packaged.name  # an editable install
    return read_registry(Path(os.environ.get("SALZOO_REGISTRY") or shipped))


@functools.cache
def read_registry(path: Path) -> Registry:
    """Parse and validate a registry. An error names the entry and the field."""
    try:
        raw = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        sections = msgspec.convert(raw, _Sections)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise SalzooError(f"{path}: {error}") from None
    models = (fields for name, entry in sections.models.items() for fields in _variants(name, entry))
    return Registry(
        tuple(validated(fields, ModelSpec, str(path)) for fields in models),
        tuple(validated({**e, "name": name}, DatasetSpec, str(path)) for name, e in sections.datasets.items()),
        sections.community,
    )


def validated(fields: dict[str, Any], kind: type[S], origin: str) -> S:
    """A spec from plain values, with every field checked."""
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        label = ":".join(str(fields[key]) for key in ("name", "variant") if fields.get(key))
        raise SalzooError(f"{origin}: entry '{label}': {error}") from None


def _variants(name: str, entry: dict[str, Any]) -> list[dict[str, Any]]:
    """An entry's fields once for each variant, which overrides whole fields."""
    shared = {**entry, "name": name}
    variants = shared.pop("variants", {None: {}})
    if not isinstance(variants, dict) or not all(isinstance(own, dict) for own in variants.values()):
        return [{**shared, "variants": variants}]  # which validation rejects, naming the field
    return [{**shared, **own, "variant": variant} for variant, own in variants.items()]


def _within(package: str, specs: tuple[S, ...]) -> list[S]:
    return [spec for spec in specs if spec.loader.replace(":", ".").split(".")[0] == package]


@dataclass(frozen=True)
class Plugin:
    """An installed plugin: what it announced, or why it could not."""

    module: str
    distribution: str
    models: tuple[ModelSpec, ...] = ()
    datasets: tuple[DatasetSpec, ...] = ()
    error: str | None = None
    stated_version: int | None = None
    """The `VERSION` of a plugin that ships with salzoo, which rises exactly when its numbers change."""

    @property
    def version(self) -> str | None:
        """The version that results record: the stated one, or else that of the plugin's distribution."""
        return library_version(self.distribution) if self.stated_version is None else str(self.stated_version)


def plugins() -> list[Plugin]:
    """Every installed plugin. Each is loaded by itself, so a broken one harms no other."""
    registry()  # a fault here is no plugin's
    return [_announce(entry) for entry in _entry_points()]


def plugin_faults(found: list[Plugin]) -> list[str]:
    """A message for each plugin that failed to load, and for each name that two plugins claim."""
    lines = [f"Plugin {plugin.module} failed to load: {plugin.error}" for plugin in found if plugin.error]
    claims: list[tuple[Callable[[str], Spec], str]] = []
    claims += [(find_model, name) for plugin in found for name in {spec.name for spec in plugin.models}]
    claims += [(find_dataset, name) for plugin in found for name in {spec.name for spec in plugin.datasets}]
    for find, name in (claim for claim, count in Counter(claims).items() if count > 1):
        try:
            find(name)
        except SalzooError as error:
            lines.append(str(error))
    return lines


def find_model(label: str) -> ModelSpec:
    """The spec for `name` or `name:variant`."""
    name, _, variant = label.partition(":")
    specs = _claimed(name, "model", lambda plugin: plugin.models)
    if not variant:
        return specs[0]
    for spec in specs:
        if spec.variant == variant:
            return spec
    raise unknown("model", label, (spec.label for spec in specs))


def model_plugin(name: str) -> Plugin | None:
    """The plugin that announces the model `name`, if one is installed."""
    return next((plugin for plugin in plugins() if any(spec.name == name for spec in plugin.models)), None)


def find_dataset(name: str) -> DatasetSpec:
    """The spec of a registered dataset."""
    return _claimed(name, "dataset", lambda plugin: plugin.datasets)[0]


def _claimed(name: str, kind: str, announced: Callable[[Plugin], tuple[S, ...]]) -> list[S]:
    found = plugins()
    owners = [plugin for plugin in found if any(spec.name == name for spec in announced(plugin))]
    if len(owners) > 1:
        both = " and ".join(f"{plugin.module} (from {plugin.distribution})" for plugin in owners)
        raise SalzooError(f"The {kind} name '{name}' is claimed by {both}. Rename or uninstall one.")
    if not owners:
        error = unknown(kind, name, {spec.name for plugin in found for spec in announced(plugin)})
        broken = "".join(f"\nPlugin {p.module} failed to load: {p.error}" for p in found if p.error)
        raise SalzooError(f"{_mistaken_for(kind, name, found) or error}{broken}")
    return [spec for spec in announced(owners[0]) if spec.name == name]


def _mistaken_for(kind: str, name: str, found: list[Plugin]) -> str | None:
    """What an unknown name is instead, if it is something."""
    order = "Models come first, joined by commas, as in: salzoo run A,B DATASET"
    if kind == "dataset" and any(name in (spec.name, spec.label) for plugin in found for spec in plugin.models):
        return f"{name} is a model, not a dataset. {order}"
    if kind == "model" and any(spec.name == name for plugin in found for spec in plugin.datasets):
        return f"{name} is a dataset, not a model. {order}"
    if kind == "dataset" and os.path.isfile(name):  # noqa: PTH113  (Path's fails on a name that is too long)
        return f"{name} is a file, and a dataset is a name or a folder. For one video, use: salzoo predict"
    return f"Unknown {kind} '{name}'. In Python, several are given as a list." if "," in name else None


@functools.cache
def _entry_points() -> list[EntryPoint]:
    return sorted(entry_points(group=GROUP), key=lambda entry: entry.value)


def _announce(entry: EntryPoint) -> Plugin:
    distribution = _distribution(entry)
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(specs)
    try:
        manager.register(module := entry.load())
        manager.check_pending()
        models = _checked(manager.hook.salzoo_models(), ModelSpec, entry.value)
        datasets = _checked(manager.hook.salzoo_datasets(), DatasetSpec, entry.value)
    except (Exception, SystemExit) as error:
        return Plugin(entry.value, distribution, error=f"{type(error).__name__}: {error}")
    stated = getattr(module, "VERSION", None) if distribution == "salzoo" else None
    return Plugin(entry.value, distribution, models, datasets, stated_version=stated)


@functools.cache
def _distribution(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "an unknown package"


def _checked(answers: list[list[S]], kind: type[S], origin: str) -> tuple[S, ...]:
    return tuple(validated(msgspec.to_builtins(spec), kind, origin) for specs in answers for spec in specs)
