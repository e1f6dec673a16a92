"""Reads checkpoints without running code from them, and loads them strictly."""

import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from salzoo.core.errors import SalzooError, some

StateDict = dict[str, Any]


def read_checkpoint(path: str | Path) -> Any:
    """The contents of a safetensors or PyTorch file, on the CPU. Only tensors and plain values load."""
    try:
        if Path(path).suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        raise SalzooError(
            f"{path} is cut off, is not a checkpoint, or holds objects that only running its code could load"
            f" ({type(error).__name__})."
        ) from error


def load_strictly(module: nn.Module, state: StateDict) -> None:
    """Load `state` if its keys and shapes are exactly the module's. The module may be on the meta device."""
    expected = module.state_dict()
    counters = {key for key in expected if key.endswith("num_batches_tracked")}  # old files have none
    faults = {
        "missing": sorted(expected.keys() - state.keys() - counters),
        "unexpected": sorted(state.keys() - expected.keys()),
        "of another shape": [
            key for key in expected if key in state and getattr(state[key], "shape", None) != expected[key].shape
        ],
    }
    if any(faults.values()):
        found = "; ".join(f"{len(keys)} {fault} ({some(keys, 2)})" for fault, keys in faults.items() if keys)
        raise SalzooError(f"The checkpoint's tensors do not fit this model: {found}.")
    own = {key: state.get(key, torch.tensor(0)).to(like.dtype, copy=True) for key, like in expected.items()}
    module.load_state_dict(own, assign=True)
