"""Claims a name for a fine-tuned model, and writes the model under it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import Timeout
from safetensors.torch import save
from torch import nn

from salzoo.core import tuned
from salzoo.core.discovery import plugins
from salzoo.core.errors import SalzooError
from salzoo.core.files import atomic, lock, sha256
from salzoo.data.video import Grid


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
        held = lock(str(folder)).acquire(blocking=False)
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
