"""The parameters of a gold standard, and how its weights are fitted."""

import msgspec
import numpy as np

from salzoo.data.gaze import Floats

WINDOWS = (0.3, 1.5)
"""Seconds either way from which the neighbouring-frame components take gaze."""


class GoldParameters(msgspec.Struct, frozen=True):
    """Widths are fractions of the longer side."""

    pilot: float
    width: float
    window_widths: tuple[float, ...]
    """One for each of `WINDOWS`, or none for the per-frame ceiling."""
    weights: tuple[float, ...]
    """Of uniform, centre bias, the frame's own estimate, each window's, and any model."""


def fit_weights(components: Floats, start: Floats | None = None) -> tuple[Floats, float]:
    """By expectation-maximisation on components × points: the weights, and their mean log likelihood.

    Each component gets half a point for free, so that none that the sample happens not to need is ruled out.
    """
    n, points = components.shape
    weights = np.full(n, 1 / n) if start is None else start
    for _ in range(2000):
        before = weights
        weights = (weights * (components @ (1 / (weights @ components))) + 0.5) / (points + 0.5 * n)
        if np.abs(weights - before).max() < 1e-5:
            break
    return weights, float(np.log(weights @ components).mean())
