"""Faster ways to compute single layers. Each prepares its weights on first use."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

Conv = nn.Conv2d | nn.Conv3d
Norm = nn.BatchNorm2d | nn.BatchNorm3d

_FUSED: dict[type, tuple[str, list[float]]] = {nn.ReLU: ("relu", []), nn.ReLU6: ("hardtanh", [0.0, 6.0])}


def fusable(activation: nn.Module) -> bool:
    """Whether a convolution can apply this activation itself."""
    return type(activation) in _FUSED


def channels_last(x: Tensor) -> Tensor:
    """The layout in which convolutions and pooling are fast."""
    return x.contiguous(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)


def _on_onednn(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return weight.dtype == torch.float32 or (
        weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class FastConv:
    """A convolution, with any batch norm and activation that follow it."""

    def __init__(
        self, conv: Conv, dtype: torch.dtype, norm: Norm | None = None, activation: nn.Module | None = None
    ) -> None:
        self._conv, self._dtype, self._norm, self._activation = conv, dtype, norm, activation
        self._geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self._packed: dict[torch.Size, Tensor] = {}

    @cached_property
    def _folded(self) -> tuple[Tensor, Tensor | None]:
        weight: Tensor = self._conv.weight
        bias: Tensor | None = self._conv.bias
        if norm := self._norm:
            assert norm.running_mean is not None and norm.running_var is not None
            weight, bias = nn.utils.fuse_conv_bn_weights(
                weight, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
        return channels_last(weight.to(self._dtype)), None if bias is None else bias.to(self._dtype)

    def __call__(self, x: Tensor) -> Tensor:
        weight, bias = self._folded
        if x.dim() < weight.dim():
            return self(x[None])[0]
        x = channels_last(x.to(self._dtype))
        if _on_onednn(weight):
            name, scalars = _FUSED.get(type(self._activation), ("none", []))
            fused: Tensor = torch.ops.mkldnn._convolution_pointwise(
                x, self._pack(x.shape), bias, *self._geometry, name, scalars, ""
            )
            return fused
        with torch.autocast(x.device.type, enabled=False):
            y: Tensor = self._conv._conv_forward(x, weight, bias)
        return self._activation(y) if self._activation else y

    def _pack(self, shape: torch.Size) -> Tensor:
        """The best layout of the weights depends on the input's shape."""
        if shape not in self._packed:
            if len(self._packed) >= 8:
                self._packed.clear()
            weight = self._folded[0]
            self._packed[shape] = torch.ops.mkldnn._reorder_convolution_weight(weight, *self._geometry, shape)
        return self._packed[shape]


class FastLinear:
    """A linear layer through oneDNN, which on many CPUs is twice as fast as the default."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        self._linear, self._dtype = linear, dtype

    @cached_property
    def _prepared(self) -> tuple[Tensor, Tensor | None]:
        weight, bias = self._linear.weight.to(self._dtype), self._linear.bias
        if _on_onednn(weight):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
        return weight, None if bias is None else bias.to(self._dtype)

    def __call__(self, x: Tensor) -> Tensor:
        weight, bias = self._prepared
        if weight.is_mkldnn:
            rows = x.to(self._dtype).reshape(-1, x.shape[-1])
            y: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
            return y.view(*x.shape[:-1], -1)
        with torch.autocast(x.device.type, enabled=False):
            return nn.functional.linear(x.to(self._dtype), weight, bias)


class InOwnPrecision:
    """A layer that autocast would needlessly run in float32, such as a maximum."""

    def __init__(self, layer: nn.Module) -> None:
        self._layer = layer

    def __call__(self, x: Tensor, *args: Any, **options: Any) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return type(self._layer).forward(self._layer, x, *args, **options)
