"""Finds the kernel widths that maximise a likelihood."""

import functools
from collections.abc import Callable

Widths = tuple[float, ...]

_NARROWEST, _WIDEST = 2.0**-9, 2.0**-1


def best_widths(likelihood: Callable[[Widths], float], start: Widths, octaves: tuple[float, ...]) -> Widths:
    """Climb one width at a time, in steps of each of `octaves` in turn. Widths are fractions of the longer side.

    The steps lie on a fixed lattice, so rounding that differs between machines does not move the result.
    """

    def widths(position: Widths) -> Widths:
        return tuple(width * 2**offset for width, offset in zip(start, position, strict=True))

    @functools.cache
    def score(position: Widths) -> float:
        allowed = all(_NARROWEST <= width <= _WIDEST for width in widths(position))
        return likelihood(widths(position)) if allowed else -float("inf")

    best: Widths = (0.0,) * len(start)
    for step in octaves:
        before = None
        while before != best:
            before = best
            for axis in range(len(start)):
                for move in (step, -step):
                    while score(moved := (*best[:axis], best[axis] + move, *best[axis + 1 :])) > score(best) + 1e-5:
                        best = moved
    return widths(best)
