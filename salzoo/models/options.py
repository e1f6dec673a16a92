"""A model's options and weights as they are typed, and as a label shows them."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from salzoo.core.errors import SalzooError, path_of, wrong_type

Weights = str | Path | Mapping[str, str | Path] | None
"""One file, or files by role or by model."""

MAIN_ROLE = "network"


def weights_by_role(weights: Weights) -> dict[str, str]:
    """The paths of given weights, by role or by model."""
    named = weights if isinstance(weights, Mapping) else {} if weights is None else {MAIN_ROLE: weights}
    return {str(key): str(path_of("weights", file)) for key, file in named.items()}


def read_option(text: str) -> Any:
    """An option's value as it is typed: JSON where it is JSON, and text otherwise."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    return text


def option_text(value: object) -> str:
    """What `read_option` reads as `value`."""
    return value if isinstance(value, str) and read_option(value) == value else msgspec.json.encode(value).decode()


def plain_options(options: object) -> dict[str, Any]:
    """A constructor's arguments as the JSON values that are stored."""
    if not isinstance(options, Mapping):
        raise wrong_type("`options` is a dict of the constructor's arguments", options)
    try:
        return msgspec.json.decode(msgspec.json.encode(dict(options), order="sorted"), type=dict)
    except TypeError as error:
        raise SalzooError(f"A model's options are stored as JSON: {error}.") from None


def options_suffix(options: Mapping[str, Any]) -> str:
    """What follows a model's name in its label, to show the options that were given."""
    return f" ({', '.join(f'{key}={option_text(value)}' for key, value in options.items())})" if options else ""
