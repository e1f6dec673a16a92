"""What the faster layers share."""

import functools
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


class Forward(ABC, Generic[M]):
    """Stands in for a module's `forward`."""

    def __init__(self, layer: M) -> None:
        self.layer = layer

    @abstractmethod
    def __call__(self, input: Tensor) -> Any:
        """The parameter has the name that torch's layers give it."""

    def plain(self, *args: Any, **options: Any) -> Any:
        """What the layer's own `forward` gives."""
        return type(self.layer).forward(self.layer, *args, **options)


class InFloat32(Forward[nn.Module]):
    """A sensitive layer for which there is no faster way."""

    def __call__(self, input: Tensor, *args: Any, **options: Any) -> Any:
        with without_autocast(input):
            return self.plain(input.float(), *args, **options)


def without_autocast(x: Tensor) -> torch.autocast:
    """Within it, operations keep the dtype of their inputs."""
    return torch.autocast(x.device.type, enabled=False)


def channels_last(x: Tensor) -> Tensor:
    """The layout in which convolutions and pooling are fast."""
    return x.contiguous(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)


def needs_gradient(x: Tensor) -> bool:
    """Gradients pass neither through oneDNN's fused operations nor through results written in place."""
    return x.requires_grad and torch.is_grad_enabled()


def on_onednn(x: Tensor) -> bool:
    """Whether oneDNN computes on this tensor's device and dtype."""
    return x.is_cpu and x.dtype in _onednn_dtypes()


@functools.cache
def _onednn_dtypes() -> tuple[torch.dtype, ...]:
    if not torch.backends.mkldnn.is_available():
        return ()
    return (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
