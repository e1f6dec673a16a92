"""A fine-tuned model on disk: a folder with its weights and a record of where they came from."""

import re
from pathlib import Path
from typing import Any

import msgspec

from salzoo.core.errors import SalzooError, require_readable_format
from salzoo.core.files import atomic, home
from salzoo.core.specs import NAME_PATTERN, ModelSpec

FORMAT = 1
RECORD_FILE = "salzoo.json"
WEIGHTS_FILE = "model.safetensors"
CENTERBIAS_KEY = "salzoo.centerbias"
"""The one tensor in the weights file that is not the network's: the centre bias it was trained with."""


class TunedRecord(msgspec.Struct, frozen=True, kw_only=True):
    """Written after the weights, so that a folder with a record is complete."""

    format: int
    base: str
    """The registered model whose architecture this is."""
    tag: str
    options: dict[str, Any]
    sha256: str
    """Of the weights file."""
    dataset: str
    seen: dict[str, str]
    """Name to content digest of each video used for training or for stopping."""
    recipe: dict[str, Any] = {}
    """Settings and outcome of the training, for people to read."""

    @property
    def label(self) -> str:
        """The name that users type."""
        return f"{self.base.partition(':')[0]}:{self.tag}"


def tuned_spec(base: ModelSpec, record: TunedRecord) -> ModelSpec:
    """The spec of a fine-tuned model."""
    changed = {"variant": record.tag, "options": record.options, "files": {}, "verified": "fine-tuned"}
    summary = f"{base.label}, fine-tuned on {record.dataset}"
    return msgspec.structs.replace(base, **changed, summary=summary, published_scores=(), pick_for=())


def tuned_folder(label: str) -> Path | None:
    """Where `name:tag` is or would be kept; None if that is no such label."""
    name, _, tag = label.partition(":")
    return home("finetuned") / name / tag if all(re.fullmatch(NAME_PATTERN, s) for s in (name, tag)) else None


def tuned_folders() -> list[Path]:
    """Every finished fine-tuned model in the store."""
    return sorted(path.parent for path in home("finetuned").glob(f"*/*/{RECORD_FILE}"))


def read_record(folder: Path) -> TunedRecord:
    """The record of a fine-tuned model."""
    try:
        record = msgspec.json.decode((folder / RECORD_FILE).read_bytes(), type=TunedRecord)
    except msgspec.DecodeError as error:
        raise SalzooError(f"{folder / RECORD_FILE} is damaged: {error}") from None
    require_readable_format(folder, record.format, FORMAT)
    return record


def write_record(folder: Path, record: TunedRecord) -> None:
    """This makes the model visible, so it comes last."""
    with atomic(folder / RECORD_FILE) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n")
