"""The plugin contract. Hooks only announce; nothing heavy is imported until a spec is used."""

from collections.abc import Iterable

import pluggy

from salzoo.core.specs import DatasetSpec, ModelSpec

GROUP = "salzoo"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def salzoo_models() -> Iterable[ModelSpec]:
    """One spec for each variant of each model."""
    return ()


@_hookspec
def salzoo_datasets() -> Iterable[DatasetSpec]:
    """One spec for each dataset."""
    return ()
