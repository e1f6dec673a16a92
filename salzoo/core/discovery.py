"""Finds plugins through their entry points and looks up what they announce."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

import msgspec
import pluggy

from salzoo.core import hooks
from salzoo.core.errors import SalzooError, unknown
from salzoo.core.registry import registry, validated
from salzoo.core.specs import DatasetSpec, ModelSpec, Spec

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Plugin:
    """An installed plugin: what it announced, or why it could not."""

    module: str
    distribution: str
    models: tuple[ModelSpec, ...] = ()
    datasets: tuple[DatasetSpec, ...] = ()
    error: str | None = None


def plugins() -> list[Plugin]:
    """Every installed plugin. Each is loaded by itself, so a broken one harms no other."""
    registry()  # a fault here is no plugin's
    return [_announce(entry) for entry in _entry_points()]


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
        raise SalzooError(f"{error}{broken}")
    return [spec for spec in announced(owners[0]) if spec.name == name]


@functools.cache
def _entry_points() -> list[EntryPoint]:
    return sorted(entry_points(group=hooks.GROUP), key=lambda entry: entry.value)


def _announce(entry: EntryPoint) -> Plugin:
    distribution = _distribution(entry)
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    try:
        manager.register(entry.load())
        manager.check_pending()
        models = _checked(manager.hook.salzoo_models(), ModelSpec, entry.value)
        datasets = _checked(manager.hook.salzoo_datasets(), DatasetSpec, entry.value)
    except (Exception, SystemExit) as error:
        return Plugin(entry.value, distribution, error=f"{type(error).__name__}: {error}")
    return Plugin(entry.value, distribution, models, datasets)


@functools.cache
def _distribution(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "an unknown package"


def _checked(answers: list[list[S]], kind: type[S], origin: str) -> tuple[S, ...]:
    return tuple(validated(msgspec.to_builtins(spec), kind, origin) for specs in answers for spec in specs)
