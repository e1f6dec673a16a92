"""Faster pooling and upsampling, in the input's own dtype where autocast would promote it to float32."""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from salzoo.models.accelerate.layers import Forward, channels_last, needs_gradient, without_autocast

MaxPool = nn.MaxPool2d | nn.MaxPool3d

_FEW_CHANNELS = 16
"""Below this, torch's CPU interpolation is faster in float32, conversions included."""


class FastMaxPool(Forward[MaxPool]):
    """For 16-bit floats on a CPU, a maximum of whole numbers along each axis in turn."""

    def __init__(self, pool: MaxPool) -> None:
        super().__init__(pool)
        axes = 3 if isinstance(pool, nn.MaxPool3d) else 2
        kernel, stride, padding, dilation = (
            _per_axis(value, axes) for value in (pool.kernel_size, pool.stride, pool.padding, pool.dilation)
        )
        self._axes = list(zip(range(-axes, 0), kernel, stride, padding, strict=False))
        self._separable = len(self._axes) == axes and max(dilation) == 1
        self._separable &= not (pool.return_indices or pool.ceil_mode)

    def __call__(self, input: Tensor) -> Any:
        suits = self._separable and input.is_cpu and input.dtype in (torch.bfloat16, torch.float16)
        # Non-negative floats sort as their bits do, and a CPU has no maximum for 16-bit floats.
        if suits and not needs_gradient(input) and self._fits(input) and input.view(torch.int16).amin() >= 0:
            return self._by_axis(input.view(torch.int16)).view(input.dtype)
        with without_autocast(input):
            return self.plain(input)

    def _fits(self, x: Tensor) -> bool:
        """Whether there is a window, and each holds the place that it is counted from."""
        return all(2 * pad < size <= x.shape[axis] + 2 * pad for axis, size, _, pad in self._axes)

    def _by_axis(self, x: Tensor) -> Tensor:
        for axis, size, stride, padding in self._axes:
            if size > 1 or stride > 1:
                x = _maximum_along(x, axis, size, stride, padding)
        return x


def _maximum_along(x: Tensor, axis: int, size: int, stride: int, padding: int) -> Tensor:
    """Window i holds the places i × stride + offset that lie within `x`."""

    def every(start: int, count: int) -> Tensor:
        return x.narrow(axis, start, (count - 1) * stride + 1).unfold(axis, 1, stride)[..., 0]

    length = x.shape[axis]
    windows = (length + 2 * padding - size) // stride + 1
    result = every(0, windows).clone()
    for offset in range(-padding, size - padding):
        first, end = max(-(offset // stride), 0), min((length - 1 - offset) // stride + 1, windows)
        if offset and first < end:
            reached = result.narrow(axis, first, end - first)
            torch.maximum(reached, every(first * stride + offset, end - first), out=reached)
    return result


class FastUpsample(Forward[nn.Upsample]):
    """Trilinear upsampling as bilinear on each frame, then blends of whole frames: some ten times faster."""

    def __call__(self, input: Tensor) -> Any:
        with without_autocast(input):
            if self.layer.mode != "trilinear" or input.dim() != 5 or needs_gradient(input):
                return self.plain(input)
            steps = self._in_space(channels_last(input).movedim(1, -1))
            return self._in_time(steps).movedim(-1, 1)

    def _in_space(self, steps: Tensor) -> Tensor:
        frames = steps.flatten(0, 1).movedim(-1, 1)
        size, scale = self._target(slice(1, 3))
        if size == frames.shape[2:] or scale == (1, 1):
            return steps
        if frames.is_cpu and frames.shape[1] < _FEW_CHANNELS and frames.element_size() < 4:
            frames = frames.float()
        frames = interpolate(frames, size, scale, "bilinear", *self._options()).to(steps.dtype)
        return torch.unflatten(frames.movedim(1, -1), 0, steps.shape[:2])

    def _in_time(self, steps: Tensor) -> Tensor:
        length = steps.shape[1]
        positions = _positions(length, *self._target(slice(0, 1)), *self._options())
        if positions == list(range(length)):
            return steps
        result = steps.new_empty(len(steps), len(positions), *steps.shape[2:])
        for step, position in enumerate(positions):
            before = int(position)
            after = min(before + 1, length - 1)
            torch.lerp(steps[:, before], steps[:, after], position - before, out=result[:, step])
        return result

    def _target(self, axes: slice) -> list[Any]:
        """The layer's size and scale along those axes. One of them is None."""
        given = self.layer.size, self.layer.scale_factor
        return [None if value is None else _per_axis(value, 3)[axes] for value in given]

    def _options(self) -> tuple[bool | None, bool | None]:
        return self.layer.align_corners, self.layer.recompute_scale_factor


@functools.lru_cache(maxsize=256)
def _positions(length: int, size: Any, scale: Any, align: bool | None, recompute: bool | None) -> list[float]:
    """Where each result lies among the inputs, by torch's own rule: interpolate the inputs' numbers."""
    numbers = torch.arange(length, dtype=torch.float64, device="cpu")[None, None]
    positions: list[float] = interpolate(numbers, size, scale, "linear", align, recompute)[0, 0].tolist()
    return positions


def _per_axis(value: Any, axes: int) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,) * axes
