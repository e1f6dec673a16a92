"""Stores a fine-tuned model under its name, and writes it as a folder for the Hugging Face hub."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import yaml
from filelock import Timeout
from safetensors.torch import save
from torch import nn

from salzoo.core.arguments import checked
from salzoo.core.errors import SalzooError
from salzoo.core.files import atomic, lock, sha256, takeover_seconds
from salzoo.core.plugins import plugins
from salzoo.core.specs import ModelSpec
from salzoo.data.video import Grid
from salzoo.models import tuned
from salzoo.models.kinds import TUNED_ROLE, TunedModel
from salzoo.models.resolve import look_up


@contextmanager
def claimed(model: str, tag: str) -> Iterator[Path]:
    """The folder of `model:tag`, which is new, and which no other process writes until the block ends."""
    label = f"{model}:{tag}"
    folder = tuned.tuned_folder(label)
    if folder is None:
        raise SalzooError(f"'{tag}' cannot be a tag. Use a to z and digits, and after the first also . _ and -.")
    if any(spec.label == label for plugin in plugins() for spec in plugin.models):
        raise SalzooError(f"{label} is a registered variant. Choose another --name.")
    try:
        held = lock(str(folder)).acquire(timeout=takeover_seconds())
    except Timeout:
        raise SalzooError(f"Another process is training {label}. Wait for it, or choose another --name.") from None
    with held:
        if (folder / tuned.RECORD_FILE).exists():
            raise SalzooError(f"{label} exists. Choose another --name, or delete it: salzoo cache --clear {label}")
        yield folder


def write_weights(folder: Path, network: nn.Module, centerbias: Grid) -> str:
    """Store the whole network, and return the file's SHA-256."""
    for leftover in folder.glob(".partial-*"):
        leftover.unlink()
    state = network.state_dict() | {tuned.CENTERBIAS_KEY: torch.from_numpy(centerbias)}
    with atomic(folder / tuned.WEIGHTS_FILE) as scratch:
        scratch.write_bytes(save({key: tensor.cpu().contiguous().clone() for key, tensor in state.items()}))
    return sha256(folder / tuned.WEIGHTS_FILE)


CARD_FILE = "README.md"
_HUB_LICENCES = ("mit", "apache-2.0", "bsd-2-clause", "bsd-3-clause", "cc-by-4.0", "cc-by-nc-4.0", "cc-by-nc-sa-4.0")


@checked
def export_model(label: str | Path, folder: str | Path) -> Path:
    """Write a fine-tuned model's weights, record and model card into a new or empty folder, which is returned."""
    resolved, target = look_up(label), Path(folder).expanduser()
    if not isinstance(resolved, TunedModel):
        raise SalzooError(f"{resolved.label} is not a fine-tuned model. Make one with salzoo finetune.")
    if target.exists() and (not target.is_dir() or any(not path.name.startswith(".") for path in target.iterdir())):
        raise SalzooError(f"{target} exists and is not an empty folder.")
    with atomic(target / tuned.WEIGHTS_FILE) as scratch:
        shutil.copyfile(resolved.files[TUNED_ROLE], scratch)
    with atomic(target / CARD_FILE) as scratch:
        scratch.write_text(model_card(resolved.spec, resolved.record), encoding="utf-8")
    tuned.write_record(target, resolved.record)
    return target


def model_card(spec: ModelSpec, record: tuned.TunedRecord) -> str:
    """Markdown, under the metadata that the hub reads."""
    licence = spec.licence.lower().replace(" ", "-")
    metadata = {
        "license": licence if licence in _HUB_LICENCES else "other",
        "library_name": "salzoo",
        "tags": ["video-saliency", "gaze-prediction"],
    }
    terms = [f"These weights derive from `{record.base}` and carry its licence: {spec.licence or 'none stated'}."]
    if spec.noncommercial:
        terms.append("**They are for non-commercial use only.**")
    terms += ["The terms of the training data, and of any pretrained network named in the options, may also apply."]
    recipe = yaml.safe_dump({"options": record.options, **record.recipe}, sort_keys=False, default_flow_style=None)
    blocks = [
        f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---",
        f"# {record.label}",
        f"A video saliency model: `{record.base}`, fine-tuned with salzoo on `{record.dataset}`.",
        "    salzoo run hf:OWNER/REPO DATASET\n    salzoo predict hf:OWNER/REPO video.mp4 -o overlay.mp4",
        "The path of a copy of this folder works in place of `hf:OWNER/REPO`. The weights are loaded into the"
        f" architecture that your installed `{spec.name}` plugin defines; no code comes from here.",
        "## Licence",
        " ".join(terms),
        "## Training",
        f"It has seen these videos, and salzoo marks a score on any of them: {', '.join(sorted(record.seen))}.",
        f"```yaml\n{recipe}```",
        "LL is in bits per gaze point. The held-out videos chose the epoch, so their LL is not a test score.",
        *(["## Cite", " ".join(filter(None, [spec.citation, spec.homepage]))] if spec.citation else []),
    ]
    return "\n\n".join(blocks) + "\n"
