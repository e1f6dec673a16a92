"""Shows and clears what lies under `SALZOO_HOME`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from salzoo.core import tuned
from salzoo.core.errors import SalzooError, unknown
from salzoo.core.home import Kind, home
from salzoo.core.progress import size_text
from salzoo.core.table import Table

_KINDS: dict[Kind, str] = {
    "cache": "parsed gaze, checksums and training features; rebuilt when needed",
    "downloads": "archives, which are needed again only for files not yet taken from them",
    "weights": "published checkpoints, downloaded or adopted",
    "datasets": "downloaded and generated datasets",
    "results": "scores and baselines",
    "slurm": "logs of cluster jobs",
    "finetuned": "your fine-tuned models; cleared only one at a time, by NAME:TAG",
}


class Usage(msgspec.Struct, frozen=True):
    """The room that one kind of stored thing takes."""

    kind: str
    size: int
    folder: str
    holds: str


def cache_usage() -> list[Usage]:
    """By kind. Files from the Hugging Face hub stay in the hub's own cache and are not counted."""
    return [Usage(kind, _size(home(kind)), str(home(kind)), holds) for kind, holds in _KINDS.items()]


def clear_cache(*kinds: str) -> None:
    """Delete kinds of stored things, or fine-tuned models by `NAME:TAG`. Your own files are never touched."""
    for path in [path for kind in kinds for path in _deletable(kind)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def usage_table(usage: Sequence[Usage]) -> Table:
    """A row for each kind."""
    rows = [[entry.kind, size_text(entry.size), entry.holds] for entry in usage]
    notes = ["To delete a kind: salzoo cache --clear KIND"]
    return Table(f"In {home('cache').parent}", ["kind", "size", "holds"], rows, notes, labels=3)


def _deletable(kind: str) -> list[Path]:
    if (folder := tuned.tuned_folder(kind)) and folder.is_dir():
        return [folder]
    if kind == "finetuned":
        raise SalzooError("Fine-tuned models are deleted one at a time: salzoo cache --clear NAME:TAG")
    for known in _KINDS:
        if kind == known:
            # Loose files among the datasets are the user's settings, and pointers to their own folders.
            return [path for path in home(known).glob("*") if known != "datasets" or path.is_dir()]
    raise unknown("kind of stored thing, or fine-tuned model,", kind, _KINDS)


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
