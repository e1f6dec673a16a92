"""What is registered, as records and as tables. Neither torch nor numpy is imported."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from salzoo.core.dataset_files import stored_folder
from salzoo.core.discovery import find_dataset, find_model, plugins
from salzoo.core.errors import SalzooError, unknown
from salzoo.core.fetch import is_fetched
from salzoo.core.progress import size_text
from salzoo.core.registry import registry
from salzoo.core.specs import DatasetSpec, ModelSpec, Source
from salzoo.core.table import Table
from salzoo.core.tuned import TunedRecord, read_record, tuned_folders, tuned_spec


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """One variant of a model, and whether its files are here."""

    name: str
    spec: ModelSpec
    variants: tuple[str, ...]
    """All that share its name, the default first, and then fine-tuned ones."""
    size: int
    """Bytes to download, roughly."""
    downloaded: bool
    tuned: TunedRecord | None = None


class DatasetInfo(msgspec.Struct, frozen=True, kw_only=True):
    """A dataset, and where it lies if it has been fetched."""

    name: str
    spec: DatasetSpec
    size: int
    """Bytes to download, roughly; 0 if unknown."""
    folder: str | None

    @classmethod
    def of(cls, spec: DatasetSpec) -> "DatasetInfo":
        """As things stand in the store."""
        folder = stored_folder(spec)
        here = str(folder) if folder and folder.is_dir() else None
        return cls(name=spec.name, spec=spec, size=spec.size or _size(spec.archives), folder=here)


class PluginInfo(msgspec.Struct, frozen=True, kw_only=True):
    """An installed plugin, or a community plugin that could be."""

    name: str
    provides: str
    error: str | None = None
    install: str | None = None


def list_models() -> list[ModelInfo]:
    """Every variant of every model, fine-tuned ones included."""
    specs = [spec for plugin in plugins() for spec in plugin.models]
    by_label = {spec.label: spec for spec in specs} | {spec.name: spec for spec in reversed(specs)}
    own = [(tuned_spec(by_label[r.base], r), r) for r in _tuned_records() if r.base in by_label]
    entries = sorted([*((spec, None) for spec in specs), *own], key=lambda entry: entry[0].name)

    def sources(spec: ModelSpec) -> list[tuple[Source, ModelSpec]]:
        members = (source for member in spec.members if member in by_label for source in sources(by_label[member]))
        return [*((source, spec) for source in spec.files.values()), *members]

    return [
        ModelInfo(
            name=spec.label,
            spec=spec,
            variants=tuple(other.variant for other, _ in entries if other.name == spec.name and other.variant),
            size=_size(source for source, _ in sources(spec)),
            downloaded=all(is_fetched(*source) for source in sources(spec)),
            tuned=record,
        )
        for spec, record in entries
    ]


def list_datasets() -> list[DatasetInfo]:
    """Every registered dataset."""
    specs = sorted((spec for plugin in plugins() for spec in plugin.datasets), key=lambda spec: spec.name)
    return [DatasetInfo.of(spec) for spec in specs]


def list_plugins() -> list[PluginInfo]:
    """Installed plugins, then the community's."""
    installed = [
        PluginInfo(
            name=plugin.module,
            provides=", ".join(dict.fromkeys(spec.name for spec in (*plugin.models, *plugin.datasets))),
            error=plugin.error,
        )
        for plugin in plugins()
    ]
    community = registry().community
    return installed + [
        PluginInfo(name=p.name, provides=p.summary, install=f"pip install {p.install}") for p in community
    ]


def info(name: str) -> ModelInfo | DatasetInfo:
    """A model, by `name` or `name:variant`, or a dataset."""
    models, datasets = {m.name: m for m in list_models()}, {d.name: d for d in list_datasets()}
    if name in models and models[name].tuned:
        return models[name]
    if any(model.spec.name == name.partition(":")[0] for model in models.values()):
        return models[find_model(name).label]
    if name in datasets:
        return datasets[find_dataset(name).name]
    raise unknown("model or dataset", name, {*datasets, *(model.spec.name for model in models.values())})


def model_labels() -> list[str]:
    """All that can be typed for a registered model."""
    return sorted({label for model in list_models() for label in (model.name, model.spec.name)})


def faults() -> list[str]:
    """Plugins that failed to load, and names that two plugins claim."""
    found = plugins()
    lines = [f"Plugin {plugin.module} failed to load: {plugin.error}" for plugin in found if plugin.error]
    claims = Counter(name for plugin in found for name in {spec.name for spec in (*plugin.models, *plugin.datasets)})
    for name in (name for name, count in claims.items() if count > 1):
        try:
            info(name)
        except SalzooError as error:
            lines.append(str(error))
    return lines


def models_table(models: Sequence[ModelInfo]) -> Table:
    """Variants that differ in nothing shown share a row."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for model in models:
        spec = model.spec
        state = ("yes" if model.downloaded else "no") if spec.files or spec.members else ""
        facts = (
            spec.licence,
            size_text(model.size) if model.size else "",
            str(spec.future or ""),
            state,
            spec.verified,
        )
        rows.setdefault((spec.name, *facts), []).append(spec.variant or "")
    header = ["model", "variants", "licence", "download", "future", "here", "verified"]
    cells = [[name, " ".join(variants).strip(), *facts] for (name, *facts), variants in rows.items()]
    community = [f"{p.name}: {p.provides} ({p.install})" for p in list_plugins() if p.install]
    notes = ["A model's first variant is its default. `future` counts the later frames that it can see."]
    return Table("", header, cells, notes + community, labels=len(header))


def datasets_table(datasets: Sequence[DatasetInfo]) -> Table:
    """A row for each dataset."""
    header = ["dataset", "licence", "download", "here", "verified"]
    rows = [[d.name, d.spec.licence, download_text(d), "yes" if d.folder else "", d.spec.verified] for d in datasets]
    return Table("", header, rows, labels=len(header))


def plugins_table(found: Sequence[PluginInfo]) -> Table:
    """A row for each plugin."""
    rows = [
        [p.name, f"BROKEN: {p.error}" if p.error else p.provides + f" ({p.install})" * bool(p.install)] for p in found
    ]
    return Table("", ["plugin", "provides"], rows, labels=2)


def download_text(dataset: DatasetInfo) -> str:
    """How a dataset is got."""
    if dataset.spec.synthetic:
        return "generated"
    how = "automatic" if all(source.url for source in dataset.spec.archives) else "by hand"
    return f"{how}, {size_text(dataset.size)}" if dataset.size else how


def _size(sources: Iterable[Source]) -> int:
    return sum({(source.url, source.filename): source.size or 0 for source in sources}.values())


def _tuned_records() -> list[TunedRecord]:
    records = []
    for folder in tuned_folders():
        with suppress(SalzooError):  # using it says what is wrong
            records.append(read_record(folder))
    return records


KINDS: dict[str, tuple[Callable[[], Sequence[Any]], Callable[[Any], Table]]] = {
    "models": (list_models, models_table),
    "datasets": (list_datasets, datasets_table),
    "plugins": (list_plugins, plugins_table),
}
