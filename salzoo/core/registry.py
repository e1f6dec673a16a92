"""Reads `registry.yaml`, which states every fact about a bundled model or dataset."""

import functools
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from salzoo.core.errors import SalzooError
from salzoo.core.specs import DatasetSpec, ModelSpec, Spec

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
