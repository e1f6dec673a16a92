"""Faster ways to compute layers that have weights. Each prepares its weights on first use."""

from functools import cached_property

import torch
from torch import Tensor, nn

from salzoo.models.accelerate.base import Forward, channels_last, needs_gradient, on_onednn, without_autocast

Conv = nn.Conv2d | nn.Conv3d
Norm = nn.BatchNorm2d | nn.BatchNorm3d

_FUSED: dict[type, tuple[str, list[float]]] = {
    nn.ReLU: ("relu", []),
    nn.ReLU6: ("hardtanh", [0.0, 6.0]),
    nn.SiLU: ("swish", []),
    nn.Hardswish: ("hardswish", []),
}
_SHAPES_KEPT = 8


def fusable(activation: nn.Module) -> bool:
    """Whether a convolution can apply this activation itself."""
    return type(activation) in _FUSED


class FastConv(Forward[Conv]):
    """A convolution, with any batch norm and activation that follow it."""

    def __init__(
        self, conv: Conv, dtype: torch.dtype, norm: Norm | None = None, activation: nn.Module | None = None
    ) -> None:
        super().__init__(conv)
        self._dtype, self._norm, self._activation = dtype, norm, activation
        self._geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self._packed: dict[torch.Size, Tensor] = {}

    @cached_property
    def _folded(self) -> tuple[Tensor, Tensor | None]:
        weight: Tensor = self.layer.weight
        bias: Tensor | None = self.layer.bias
        if norm := self._norm:
            assert norm.running_mean is not None and norm.running_var is not None
            weight, bias = nn.utils.fuse_conv_bn_weights(
                weight, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
        return channels_last(weight.to(self._dtype)), bias

    def __call__(self, input: Tensor) -> Tensor:
        weight, bias = self._folded
        if input.dim() < weight.dim():
            return self(input[None])[0]
        x = channels_last(input.to(self._dtype))
        if on_onednn(weight) and not needs_gradient(x):
            # The bias stays in float32: rounding it would shift a whole channel the same way.
            name, scalars = _FUSED.get(type(self._activation), ("none", []))
            fused: Tensor = torch.ops.mkldnn._convolution_pointwise(
                x, self._pack(x.shape), bias, *self._geometry, name, scalars, ""
            )
            return fused
        with without_autocast(x):
            y: Tensor = self.layer._conv_forward(x, weight, None if bias is None else bias.to(self._dtype))
        return self._activation(y) if self._activation else y

    def _pack(self, shape: torch.Size) -> Tensor:
        """The best layout of the weights depends on the input's shape."""
        if shape not in self._packed:
            if len(self._packed) >= _SHAPES_KEPT:
                self._packed.clear()
            weight = self._folded[0]
            self._packed[shape] = torch.ops.mkldnn._reorder_convolution_weight(weight, *self._geometry, shape)
        return self._packed[shape]


class Product:
    """Multiplies rows by a matrix's transpose through oneDNN, which on many CPUs is twice as fast."""

    def __init__(self, matrix: Tensor, usual_rows: int) -> None:
        self._packed = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), usual_rows)

    def __call__(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self._packed, bias, "none", [], "")
        return product


class FastLinear(Forward[nn.Linear]):
    """A linear layer whose weights are converted once."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__(linear)
        self._dtype = dtype

    @cached_property
    def _product(self) -> Product:
        return Product(self.layer.weight.to(self._dtype), usual_rows=1024)

    @cached_property
    def _weight(self) -> Tensor:
        return self.layer.weight.to(self._dtype)

    @cached_property
    def _bias(self) -> Tensor | None:
        return None if self.layer.bias is None else self.layer.bias.to(self._dtype)

    def __call__(self, input: Tensor) -> Tensor:
        x = input.to(self._dtype)
        if on_onednn(x) and not needs_gradient(x) and x.numel():
            return self._product(x.reshape(-1, x.shape[-1]), self._bias).view(*x.shape[:-1], -1)
        with without_autocast(x):
            return nn.functional.linear(x, self._weight, self._bias)
