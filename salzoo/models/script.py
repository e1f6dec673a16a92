"""A model class in a loose Python file, for a quick try without a package."""

import hashlib
import importlib.util
import sys
from pathlib import Path

import msgspec
import torch

from salzoo.core.errors import SalzooError
from salzoo.core.specs import ModelSpec
from salzoo.models.predictor import construct
from salzoo.models.window import WindowModel

_PROBE_FRAMES = 512


def describe_script(file: Path, attribute: str) -> tuple[ModelSpec, str]:
    """A spec for the class, and a digest of its tensors, since its constructor may load them from anywhere."""
    _make_importable(file)
    spec = ModelSpec(name=attribute.lower(), loader=f"{file.stem}:{attribute}", past=None)
    network = construct(spec)
    if isinstance(network, WindowModel):
        offsets = [seen - t for t in range(_PROBE_FRAMES) for seen in network.window(t, _PROBE_FRAMES)]
        spec = msgspec.structs.replace(spec, past=max(-min(offsets), 0), future=max(*offsets, 0))
    total = hashlib.sha256()
    for tensor in (*network.parameters(), *network.buffers()):
        if tensor.numel() and not tensor.is_meta:
            total.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return spec, total.hexdigest()


def _make_importable(file: Path) -> None:
    if not file.is_file() or not file.stem.isidentifier():
        raise SalzooError(f"{file} does not exist, or its name is not one that Python can import.")
    folder = str(file.resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    found = importlib.util.find_spec(file.stem)
    if not found or Path(found.origin or "").resolve() != file.resolve():
        raise SalzooError(f"Rename {file}: Python has another module called {file.stem}.")
