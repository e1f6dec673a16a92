"""TASED-Net, ViNet and HD2S, and the S3D backbone that they share."""

import salzoo


@salzoo.hookimpl
def salzoo_models() -> list[salzoo.ModelSpec]:
    return salzoo.bundled_models(__name__)
