"""Synthetic clips with simulated viewers."""

import salzoo


@salzoo.hookimpl
def salzoo_datasets() -> list[salzoo.DatasetSpec]:
    return salzoo.bundled_datasets(__name__)
