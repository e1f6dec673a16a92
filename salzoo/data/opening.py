"""From what the user typed to a dataset."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from salzoo.core.dataset_files import fetch_folder
from salzoo.core.discovery import find_dataset, plugins
from salzoo.core.errors import SalzooError, some
from salzoo.core.specs import DatasetSpec
from salzoo.data.dataset import Dataset, DatasetRequest


def load_dataset(
    dataset: str | Path,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    videos: Sequence[str] | None = None,
    annotation: bool = False,
) -> Dataset:
    """A registered dataset, downloaded if need be, or a study in a folder.

    `data` says where a registered dataset already lies. The rest is as in `DatasetRequest`.
    """
    spec = registered(dataset)
    if spec is None:
        if data is not None:
            raise SalzooError(f"--data is for a registered dataset, and {dataset} is a folder already.")
        from salzoo.data.folder.reader import read_folder

        return read_folder(_folder(dataset))
    root = fetch_folder(spec) if data is None else _folder(data)
    request = DatasetRequest(spec, root, split, None if videos is None else tuple(videos), annotation)
    loaded: Dataset = spec.load()(request)
    if repeated := [name for name, n in Counter(clip.name for clip in loaded.clips).items() if n > 1]:
        raise SalzooError(f"{spec.name} has several clips named {some(repeated)}.")
    if not loaded.clips:
        raise SalzooError(f"Found no clips of {spec.name} in {root}.")
    return replace(loaded, name=spec.name, synthetic=spec.synthetic)


def registered(dataset: str | Path) -> DatasetSpec | None:
    """The spec that `dataset` names, or None for a folder. A name wins; `./NAME` means the folder."""
    if isinstance(dataset, Path) or os.sep in dataset or "/" in dataset:
        return None
    known = any(spec.name == dataset for plugin in plugins() for spec in plugin.datasets)
    return None if not known and Path(dataset).is_dir() else find_dataset(dataset)


def dataset_name(dataset: str | Path) -> str:
    """What finds the dataset from anywhere: its registered name, or its folder's absolute path."""
    spec = registered(dataset)
    return spec.name if spec else str(Path(dataset).expanduser().resolve())


def _folder(path: str | Path) -> Path:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise SalzooError(f"{folder} is not a folder.")
    return folder.resolve()
