"""Lists, describes and fetches models and datasets, and clears what is stored. Listing needs no torch or numpy."""

import shutil
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from salzoo.core.arguments import checked
from salzoo.core.console import size_text
from salzoo.core.errors import SalzooError, unknown
from salzoo.core.files import Kind, home, is_folder
from salzoo.core.plugins import find_dataset, find_model, plugins, registry
from salzoo.core.process import release_dropped_models
from salzoo.core.specs import DatasetSpec, ModelSpec, PublishedScores, Source
from salzoo.core.table import Table, printable, terminal_width
from salzoo.download import fetch as files
from salzoo.download.fetch import is_fetched, remember_folder, stored_folder, unpacked
from salzoo.models import tuned
from salzoo.models.kinds import ResolvedModel
from salzoo.models.resolve import look_up, resolve
from salzoo.models.tuned import TunedRecord, read_record, tuned_folders, tuned_spec
from salzoo.scoring.protocols import METRICS, PROTOCOLS

_STORED_KINDS: dict[Kind, str] = {
    "cache": "parsed gaze, checksums and training features; rebuilt when needed",
    "downloads": "archives, which are needed again only for files not yet taken from them",
    "weights": "published checkpoints, downloaded or adopted",
    "datasets": "downloaded and generated datasets",
    "results": "scores and baselines",
    "slurm": "logs of cluster jobs",
    "finetuned": "your fine-tuned models; cleared only one at a time, by NAME:TAG",
}


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """One variant of a model, and whether its files are here."""

    name: str
    spec: ModelSpec
    variants: tuple[str, ...]
    """The variants that share the model's name, the default first, and then fine-tuned ones."""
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
        """Describe a dataset, looking up whether it has been fetched."""
        folder = stored_folder(spec)
        here = str(folder) if folder and folder.is_dir() else None
        return cls(name=spec.name, spec=spec, size=spec.size or _download_size(spec.archives), folder=here)


class PluginInfo(msgspec.Struct, frozen=True, kw_only=True):
    """An installed plugin, or a community plugin that could be."""

    name: str
    provides: str
    error: str | None = None
    install: str | None = None


class Usage(msgspec.Struct, frozen=True):
    """The room that one kind of stored thing takes."""

    kind: str
    size: int
    folder: str
    holds: str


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
            size=_download_size(source for source, _ in sources(spec)),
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


@checked
def info(name: str) -> ModelInfo | DatasetInfo:
    """A model, by `name` or `name:variant`, or a dataset."""
    models, datasets = {m.name: m for m in list_models()}, {d.name: d for d in list_datasets()}
    if name in models and models[name].tuned:
        return models[name]
    if any(model.spec.name == name.partition(":")[0] for model in models.values()):
        return models[find_model(name).label]
    if name in datasets:
        return datasets[find_dataset(name).name]
    if is_folder(name):
        raise SalzooError(
            f"{name} is a folder, and no registered name. To see how a study is read: salzoo check {name}"
        )
    raise unknown("model or dataset", name, {*datasets, *(model.spec.name for model in models.values())})


@checked
def fetch(name: str, source: str | Path | None = None) -> list[Path]:
    """Download a model's weights or a dataset, or adopt the file, archive or folder `source`.

    Weights are copied. A dataset's folder is used where it lies. Returns where the files now are.
    """
    given = None if source is None else Path(source).expanduser()
    if given and not given.exists():
        raise SalzooError(f"{given} does not exist.")
    entry = None if name.startswith("hf:") else info(name)
    if isinstance(entry, DatasetInfo):
        return _fetch_dataset(entry.spec, given)
    if given:
        return _adopt_weights(look_up(name), given)
    found = resolve([name])[0].leaves
    for leaf in found:
        _load_strictly(leaf)
    return [path for leaf in found for path in leaf.files.values()]


def cache_usage() -> list[Usage]:
    """The disk space that each kind of stored thing takes, not counting the Hugging Face hub's own cache."""
    return [Usage(kind, _folder_size(home(kind)), str(home(kind)), holds) for kind, holds in _STORED_KINDS.items()]


def clear_cache(*kinds: str) -> None:
    """Delete kinds of stored things, or fine-tuned models by `NAME:TAG`. Your own files are never touched."""
    for path in [path for kind in kinds for path in _deletable(kind)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def model_labels() -> list[str]:
    """Every name by which a registered model can be asked for, with and without its variant."""
    return sorted({label for model in list_models() for label in (model.name, model.spec.name)})


def models_table(models: Sequence[ModelInfo]) -> Table:
    """The models as `salzoo list` shows them. Variants that differ in nothing shown share a row."""
    verified, explained = footnotes(model.spec.verified for model in models)
    rows: dict[tuple[str, ...], list[str]] = {}
    for model in models:
        spec = model.spec
        state = ("yes" if model.downloaded else "no") if spec.files or spec.members else ""
        download = _obstacle(spec.files.values()) or (size_text(model.size) if model.size else "")
        facts = spec.licence, download, str(spec.future or ""), state, verified[spec.verified]
        rows.setdefault((spec.name, *facts), []).append(spec.variant or "")
    header = ["model", "variants", "licence", "download", "future", "here", "verified"]
    cells = [[name, " ".join(variants).strip(), *facts] for (name, *facts), variants in rows.items()]
    community = [f"{p.name}: {p.provides} ({p.install})" for p in list_plugins() if p.install]
    notes = [
        "A model's first variant is its default. `future` is the most later frames that it can see, and `here` says"
        " whether its files are on this machine."
    ]
    return Table("", header, cells, [*_picks(models), *explained, *notes, *community], labels=len(header))


def _picks(models: Sequence[ModelInfo]) -> list[str]:
    return [f"For {' and '.join(uses)}, pick {model.name}." for model in models if (uses := model.spec.pick_for)]


def datasets_table(datasets: Sequence[DatasetInfo]) -> Table:
    """The datasets as `salzoo list` shows them."""
    verified, explained = footnotes(dataset.spec.verified for dataset in datasets)
    header = ["dataset", "licence", "download", "here", "verified"]
    rows = [
        [d.name, d.spec.licence, download_text(d), "yes" if d.folder else "", verified[d.spec.verified]]
        for d in datasets
    ]
    return Table("", header, rows, explained, labels=len(header))


def plugins_table(found: Sequence[PluginInfo]) -> Table:
    """The plugins as `salzoo list plugins` shows them."""
    rows = []
    for plugin in found:
        provides = f"{plugin.provides} ({plugin.install})" if plugin.install else plugin.provides
        rows.append([plugin.name, f"BROKEN: {plugin.error}" if plugin.error else provides])
    return Table("", ["plugin", "provides"], rows, labels=2)


KINDS: dict[str, tuple[Callable[[], Sequence[Any]], Callable[[Any], Table]]] = {
    "models": (list_models, models_table),
    "datasets": (list_datasets, datasets_table),
    "plugins": (list_plugins, plugins_table),
}


def usage_table(usage: Sequence[Usage]) -> Table:
    """The disk usage as `salzoo cache` shows it."""
    rows = [[entry.kind, size_text(entry.size), entry.holds] for entry in usage]
    notes = ["To delete a kind: salzoo cache --clear KIND"]
    return Table(f"In {home('cache').parent}", ["kind", "size", "holds"], rows, notes, labels=3)


def download_text(dataset: DatasetInfo) -> str:
    """Whether a dataset is generated, downloaded automatically or by hand, and its size if known."""
    if dataset.spec.synthetic:
        return "generated"
    how = _obstacle(dataset.spec.archives) or "automatic"
    return f"{how}, {size_text(dataset.size)}" if dataset.size else how


def details(entry: ModelInfo | DatasetInfo) -> str:
    """The text of `salzoo info`: a labelled line for each fact that the model or dataset has."""
    spec = entry.spec
    facts = [
        *(_model_facts(entry) if isinstance(entry, ModelInfo) else _dataset_facts(entry)),
        ("Licence", f"{spec.licence} (non-commercial use only)" if spec.noncommercial else spec.licence),
        ("Verified", spec.verified),
        *(("Note", note) for note in spec.notes),
        ("Home", spec.homepage),
        ("Cite", spec.citation),
    ]
    width = min(terminal_width(), 110)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * 13, break_long_words=False, break_on_hyphens=False)
    lines = (wrapper.fill(f"{label:<13}{printable(text)}") for label, text in facts if text)
    return "\n".join([wrapper.fill(printable(f"{entry.name}: {spec.summary}")), "", *lines])


def _download_size(sources: Iterable[Source]) -> int:
    return sum({(source.url, source.filename): source.size or 0 for source in sources}.values())


def _obstacle(sources: Collection[Source]) -> str | None:
    """What stands in the way of downloading those files automatically."""
    if any(source.dead for source in sources):
        return "dead link"
    return None if all(source.url for source in sources) else "by hand"


def footnotes(texts: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """A number to stand in a table for each distinct text, and the notes that spell the numbers out."""
    numbers = {text: f"({number})" for number, text in enumerate(dict.fromkeys(filter(None, texts)), 1)}
    return {"": "", **numbers}, [f"{number} {text}" for text, number in numbers.items()]


def _dead_links(sources: Iterable[Source]) -> list[tuple[str, str]]:
    return [("Dead link", source.dead) for source in sources if source.dead]


def _published_text(published: PublishedScores) -> str:
    names = PROTOCOLS[published.protocol].metric_names if published.protocol in PROTOCOLS else METRICS
    scores = ", ".join(f"{names.get(metric, metric)} {value:.3f}" for metric, value in published.scores.items())
    where = f"{published.dataset}, split {published.split}, protocol {published.protocol}"
    return f"{where}: {scores}. Source: {published.source}."


def _tuned_records() -> list[TunedRecord]:
    records = []
    for folder in tuned_folders():
        with suppress(SalzooError):  # using it says what is wrong
            records.append(read_record(folder))
    return records


def _model_facts(model: ModelInfo) -> list[tuple[str, str]]:
    spec = model.spec
    past = "every earlier frame" if spec.past is None else f"{spec.past} earlier frames"
    files = [
        ("File", f"{role}: {source.member or source.filename}, from {source.url or source.page}")
        for role, source in spec.files.items()
    ]
    state = f"{size_text(model.size)}, {'here' if model.downloaded else 'not here yet'}"
    tuned = model.tuned and f"from {model.tuned.base}, on {len(model.tuned.seen)} videos of {model.tuned.dataset}"
    return [
        ("Variants", ", ".join(model.variants)),
        ("Members", ", ".join(spec.members)),
        ("Sees", f"{past}, {spec.future} later frames" + (", and the centre bias" if spec.uses_centerbias else "")),
        ("Trained on", ", ".join([*spec.trained_on, *(f"{len(own)} of {name}" for name, own in spec.seen.items())])),
        ("Fine-tuned", tuned or ""),
        *files,
        *_dead_links(spec.files.values()),
        ("Download", state if model.size else ""),
        *(("Published", _published_text(published)) for published in spec.published_scores),
        ("Advice", " ".join(_picks(list_models()))),
    ]


def _dataset_facts(dataset: DatasetInfo) -> list[tuple[str, str]]:
    archives = [("File", f"{source.filename}, from {source.url or source.page}") for source in dataset.spec.archives]
    dead = _dead_links([*dataset.spec.archives, *dataset.spec.files.values()])
    return [("Download", download_text(dataset)), *archives, *dead, ("Here", dataset.folder or "")]


def _fetch_dataset(spec: DatasetSpec, given: Path | None) -> list[Path]:
    from salzoo.data.dataset import load_dataset

    folder = unpacked(spec, given) if given else None
    dataset = load_dataset(spec.name, data=folder)
    if folder:
        remember_folder(spec, folder)
    found = stored_folder(spec)
    return [found] if found else sorted({clip.video.parent for clip in dataset.clips if clip.video})


def _adopt_weights(resolved: ResolvedModel, given: Path) -> list[Path]:
    slots = {f"{leaf.label} {role}": (leaf, role) for leaf in resolved.leaves for role in leaf.spec.files}
    if not slots:
        raise SalzooError(f"{resolved.label} has no published files to adopt.")
    sources = {slot: leaf.spec.files[role] for slot, (leaf, role) in slots.items()}
    with files.located(sources, given) as found:
        for slot, path in found.items():
            leaf, role = slots[slot]
            if not files.verify(sources[slot], path) and len(leaf.spec.files) == 1:
                _load_strictly(replace(leaf, files={role: path}))
        return [files.store(sources[slot], slots[slot][0].spec, path) for slot, path in found.items()]


def _load_strictly(resolved: ResolvedModel) -> None:
    if resolved.files:
        from salzoo.models.load import build

        build(resolved, "cpu")
        release_dropped_models()  # it maps its files into memory, and Windows cannot replace or delete those


def _deletable(kind: str) -> list[Path]:
    if (folder := tuned.tuned_folder(kind)) and folder.is_dir():
        return [folder]
    if kind == "finetuned":
        raise SalzooError("Fine-tuned models are deleted one at a time: salzoo cache --clear NAME:TAG")
    for known in _STORED_KINDS:
        if kind == known:
            # Loose files among the datasets are the user's settings, and pointers to their own folders.
            return [path for path in home(known).glob("*") if known != "datasets" or path.is_dir()]
    raise unknown("kind of stored thing, or fine-tuned model,", kind, _STORED_KINDS)


def _folder_size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
