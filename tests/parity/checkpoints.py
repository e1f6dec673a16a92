"""Seeded weights, in their published containers, for any bundled model that has a checkpoint."""

import checkpoints_heavy as heavy
import checkpoints_light as light
import checkpoints_s3d as s3d

MODELS = [
    *("salfom", "vinet-e", "vinet-s", "vinet-a", "unisal", "dg-mr"),
    *("tinyhd:s", "tinyhd:m", "tinyhd:s-quarter", "tinyhd:m-quarter"),
    *("tmfi-net", "tased-net", "vinet", "hd2s", "salema"),
]
_WRITERS = {
    "salfom": heavy.salfom_checkpoint,
    "dg-mr": heavy.deepgaze_checkpoint,
    "tmfi-net": heavy.tmfi_checkpoint,
    "salema": heavy.salema_checkpoint,
    "unisal": light.unisal_checkpoint,
}


def checkpoint(folder, model):
    """Writes the files, and returns them by role."""
    name, _, variant = model.partition(":")
    if name == "tinyhd":
        return light.tinyhd_checkpoint(folder, variant)
    return _WRITERS[name](folder) if name in _WRITERS else s3d.checkpoint(folder, name)
