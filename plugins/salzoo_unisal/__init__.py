"""UNISAL: one network for videos and images, with a few layers for each dataset it was trained on."""

import salzoo


@salzoo.hookimpl
def salzoo_models() -> list[salzoo.ModelSpec]:
    return salzoo.bundled_models(__name__)
