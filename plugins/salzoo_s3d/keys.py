"""From the key names in the authors' checkpoints to ours."""

import functools
import re
from collections.abc import Callable, Mapping

import salzoo

Rules = Mapping[str, str | Callable[[re.Match[str]], str]]
"""Patterns and their replacements, applied in order."""

_STAGE_STARTS = {
    **{"base1": 0, "base2": 5, "base3": 8, "base4": 14},
    **{"block1": 0, "block2": 2, "block3": 5, "block4": 8, "block5": 14},
}
_UNIT_PARTS = {"conv": "0", "bn": "1", "conv_s": "0.0", "bn_s": "0.1", "conv_t": "1.0", "bn_t": "1.1"}

S3D_RULES: Rules = {
    r"^module\.": "",
    rf"^(?:backbone\.|featureExtractor\.)?({'|'.join(_STAGE_STARTS)})\.(\d)": (
        lambda found: f"features.{_STAGE_STARTS[found[1]] + int(found[2])}"
    ),
    r"\.branch0\.0\.": ".branch0.",
    rf"\.({'|'.join(_UNIT_PARTS)})\.": lambda found: f".{_UNIT_PARTS[found[1]]}.",
}
"""To torchvision's S3D, from any of the three ways in which it is named."""


def renamed(checkpoint: salzoo.StateDict, rules: Rules) -> salzoo.StateDict:
    """Keys that no rule knows are kept, so that strict loading reports them."""
    return {
        functools.reduce(lambda name, rule: re.sub(rule[0], rule[1], name), rules.items(), key): value
        for key, value in checkpoint.items()
    }
