"""Gives a module's layers faster `forward` functions.

The tree of modules is left as it is. Code that indexes, slices or iterates a container therefore still gets each
layer's own output, and only calling a whole `nn.Sequential` runs its layers fused.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard, TypeVar

import torch
from torch import nn

from salzoo.models.accelerate.layers import Conv, FastConv, FastLinear, InOwnPrecision, Norm, fusable

M = TypeVar("M", bound=nn.Module)
_Step = Callable[[Any], Any]
_MARK = "_salzoo_float32"


def keep_float32(module: M) -> M:
    """Mark a module whose convolutions and linear layers must not run in reduced precision.

    The last such layer, and any with a single output channel, need no mark.
    """
    for layer in module.modules():
        setattr(layer, _MARK, True)
    return module


def accelerate(network: nn.Module, dtype: torch.dtype) -> None:
    """Speed up the frozen layers of a network in evaluation mode, on its device. It may be called again."""
    weighted = [layer for layer in network.modules() if isinstance(layer, Conv | nn.Linear)]
    for layer in weighted:
        if layer is weighted[-1] or layer.weight.shape[0] == 1:
            keep_float32(layer)
    for module in network.modules():
        if forward := _faster(module, dtype):
            module.forward = forward  # type: ignore[assignment]


def _faster(module: nn.Module, dtype: torch.dtype) -> _Step | None:
    if _plain_conv(module):
        return FastConv(module, _dtype_of(module, dtype))
    if type(module) is nn.Linear and _frozen(module):
        return FastLinear(module, _dtype_of(module, dtype))
    if type(module) is nn.MaxPool3d:
        return InOwnPrecision(module)
    if _plain_sequence(module):
        return functools.partial(_run, list(_fused(list(_flattened(module)), dtype)))
    return None


def _run(steps: list[_Step], x: Any) -> Any:
    for step in steps:
        x = step(x)
    return x


def _fused(layers: list[nn.Module], dtype: torch.dtype) -> Iterator[_Step]:
    while layers:
        layer = layers.pop(0)
        if not _plain_conv(layer) or _hooked(layer):
            yield layer
            continue
        norm = activation = None
        if layers and _foldable(following := layers[0]):
            norm, layers = following, layers[1:]
        if layers and fusable(layers[0]) and not _hooked(layers[0]):
            activation = layers.pop(0)
        yield FastConv(layer, _dtype_of(layer, dtype), norm, activation) if norm or activation else layer


def _flattened(sequence: nn.Module) -> Iterator[nn.Module]:
    for layer in sequence._modules.values():
        if layer is not None:
            yield from _flattened(layer) if _plain_sequence(layer) and not _hooked(layer) else [layer]


def _dtype_of(layer: nn.Module, dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if hasattr(layer, _MARK) else dtype


def _plain_sequence(module: nn.Module) -> bool:
    return type(module).forward is nn.Sequential.forward


def _plain_conv(module: nn.Module) -> TypeGuard[Conv]:
    if not isinstance(module, Conv) or type(module) not in (nn.Conv2d, nn.Conv3d):
        return False
    return module.padding_mode == "zeros" and not isinstance(module.padding, str) and _frozen(module)


def _foldable(module: nn.Module) -> TypeGuard[Norm]:
    if not isinstance(module, Norm) or type(module) not in (nn.BatchNorm2d, nn.BatchNorm3d):
        return False
    return module.running_var is not None and _frozen(module) and not _hooked(module)


def _frozen(module: nn.Module) -> bool:
    """Prepared weights are copies, which training or a hook that recomputes them would leave behind."""
    return not module._forward_pre_hooks and not any(p.requires_grad for p in module.parameters())


def _hooked(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)
