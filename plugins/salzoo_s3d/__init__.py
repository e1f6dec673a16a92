"""TASED-Net, HD2S, STSANet and the ViNets, which build on S3D or share its machinery."""

import salzoo

VERSION = 1
"""The version rises exactly when this plugin's numbers change."""
ROUNDED_OTHERWISE_IN_FORMAT_1 = ("tased-net",)
"""The models whose results of format 1 stand only in float32. TASED-Net then ran its backbone in reduced precision."""


@salzoo.hookimpl
def salzoo_models() -> list[salzoo.ModelSpec]:
    return salzoo.bundled_models(__name__)
