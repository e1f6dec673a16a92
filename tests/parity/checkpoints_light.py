"""Seeded checkpoints of TinyHD and UNISAL, in their published containers."""

import torch

import seeded


def tinyhd_checkpoint(folder, variant):
    path = folder / f"tinyhd-{variant}.pth"
    torch.save({"student_model": seeded.state_dict(f"tinyhd-{variant}")}, path)
    return {"network": path}


def unisal_checkpoint(folder):
    """One file serves every variant."""
    path = folder / "unisal.pth"
    torch.save(seeded.state_dict("unisal"), path, _use_new_zipfile_serialization=False)
    return {"network": path}
