"""Decides whether a model may run in reduced precision, by comparing it with float32."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from salzoo.core.errors import SalzooError
from salzoo.data.synthetic import moving_target
from salzoo.data.video import Video
from salzoo.models.accelerate import accelerate
from salzoo.models.hardware import fast_precisions
from salzoo.models.running import DTYPES, Model

MAX_SHIFT_BITS = 0.005
"""How far the expected LL may move."""
MAX_SPREAD_BITS = 0.0125
"""The root mean square by which a single gaze point's LL may move.

Rounding errors do not cancel on real footage as they do here: on real weights, LL moved by a third of this spread.
"""

_FRAMES = (24, 26)


def with_precision(model: Model, precision: str) -> Model:
    """The same network, prepared for another precision. `model` itself is not to be used afterwards."""
    accelerate(model.network, DTYPES[precision])
    return replace(model, precision=precision)


def decide(model: Model) -> str:
    """The first reduced precision that the hardware is fast at and that stays close to float32; else `fp32`."""
    candidates = fast_precisions(model.device) if any(True for _ in model.network.parameters()) else ()
    if not candidates:
        return "fp32"
    reference = _on_builtin_clip(with_precision(model, "fp32"))
    for precision in candidates:
        try:
            shift, spread = deviation(reference, _on_builtin_clip(with_precision(model, precision)))
        except SalzooError:
            continue  # it overflowed, or an operation lacks this precision
        if shift <= MAX_SHIFT_BITS and spread <= MAX_SPREAD_BITS:
            return precision
    return "fp32"


def deviation(reference: Tensor, other: Tensor) -> tuple[float, float]:
    """The shift and spread of LL in bits, for gaze drawn mostly from `reference` and partly from anywhere."""
    cells = reference[0].numel()
    exact, rounded = (density.double().exp() + 1e-6 / cells for density in (reference, other))
    gaze = (0.8 * exact + 0.2 / cells) / len(exact)
    change = (rounded / exact).log2()
    return abs(float((gaze * change).sum())), math.sqrt((gaze * change**2).sum())


def _on_builtin_clip(model: Model) -> Tensor:
    video = Video.from_array(moving_target(), centerbias=np.ones((1, 1), np.float32))
    return torch.stack([torch.from_numpy(density) for _, density in model.predict(video, _FRAMES)])
