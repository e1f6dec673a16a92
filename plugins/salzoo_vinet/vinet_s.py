"""ViNet-S (Girmaji et al., 2025): ViNet with a grouped decoder."""

from salzoo_s3d.vinet import ViNetBase


class ViNetS(ViNetBase):
    """It sees no future: the first frame stands in for those before it."""

    groups = (32, 16, 8, 4, 2)
