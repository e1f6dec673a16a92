"""Gets a model's or a dataset's files, and proves them by loading them."""

from dataclasses import replace
from pathlib import Path

from salzoo.catalogue.listing import DatasetInfo, info
from salzoo.core import dataset_files
from salzoo.core import fetch as files
from salzoo.core.errors import SalzooError
from salzoo.core.specs import DatasetSpec
from salzoo.models.choice import Choice, choose, leaves, look_up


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
    found = leaves(choose([name])[0])
    for leaf in found:
        _load_strictly(leaf)
    return [path for leaf in found for path in leaf.files.values()]


def _fetch_dataset(spec: DatasetSpec, given: Path | None) -> list[Path]:
    from salzoo.data.opening import load_dataset

    folder = dataset_files.unpacked(spec, given) if given else None
    dataset = load_dataset(spec.name, data=folder)
    if folder:
        dataset_files.remember_folder(spec, folder)
    found = dataset_files.stored_folder(spec)
    return [found] if found else sorted({clip.video.parent for clip in dataset.clips if clip.video})


def _adopt_weights(choice: Choice, given: Path) -> list[Path]:
    slots = {f"{leaf.label} {role}": (leaf, role) for leaf in leaves(choice) for role in leaf.spec.files}
    if not slots:
        raise SalzooError(f"{choice.label} has no published files to adopt.")
    sources = {slot: leaf.spec.files[role] for slot, (leaf, role) in slots.items()}
    with files.located(sources, given) as found:
        for slot, path in found.items():
            leaf, role = slots[slot]
            if not files.verify(sources[slot], path) and len(leaf.spec.files) == 1:
                _load_strictly(replace(leaf, files={role: path}))
        return [files.store(sources[slot], slots[slot][0].spec, path) for slot, path in found.items()]


def _load_strictly(choice: Choice) -> None:
    if choice.files:
        from salzoo.models.loading import build

        build(choice, "cpu")
