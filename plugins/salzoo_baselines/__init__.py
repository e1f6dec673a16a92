"""Models without weights: uniform, the centre bias, and classical saliency."""

import salzoo


@salzoo.hookimpl
def salzoo_models() -> list[salzoo.ModelSpec]:
    return salzoo.bundled_models(__name__)
