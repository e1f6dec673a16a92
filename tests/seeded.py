"""Seeded stand-ins for a published checkpoint and for a video.

A manifest lists every tensor of a checkpoint. Filling it reproducibly lets two implementations be compared
without the real file.
"""

import functools
import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import torch

FIXTURES = Path(__file__).parent / "parity" / "fixtures"


def _stream(name):
    # RandomState's stream is frozen across NumPy releases; Generator's is not.
    return np.random.RandomState(zlib.crc32(name.encode()))


def state_dict(model):
    """Fill a model's manifest: uniform in [low, high], or from `fixed.npz` beside it."""
    tensors = {}
    for key, entry in json.loads(gzip.decompress((FIXTURES / model / "manifest.json.gz").read_bytes())).items():
        if entry.get("fixed"):
            values = fixed(model)[key]
        else:
            values = _stream(key).uniform(entry["low"], entry["high"], entry["shape"])
        tensors[key] = torch.from_numpy(np.asarray(values).astype(entry["dtype"]))
    return tensors


@functools.cache
def fixed(model):
    with np.load(FIXTURES / model / "fixed.npz") as arrays:
        return dict(arrays)


@functools.cache
def clip(frames=80, height=360, width=640):
    """An RGB uint8 clip (T, H, W, 3): coloured discs cross a textured, panning background."""
    rng = _stream("clip")
    rows, columns = height + frames, width + 3 * frames
    blocks = rng.randint(40, 200, (rows // 40 + 1, columns // 40 + 1, 3))
    world = blocks.repeat(40, 0).repeat(40, 1)[:rows, :columns]
    world = (world + rng.randint(-25, 26, (rows, columns, 3))).astype(np.uint8)
    starts = rng.randint(0, 10_000, (5, 2))
    speeds = rng.randint(3, 12, (5, 2)) * rng.choice([-1, 1], (5, 2))
    colours = rng.randint(0, 2, (5, 3)) * 255
    y, x = np.ogrid[:height, :width]
    video = np.empty((frames, height, width, 3), np.uint8)
    for t in range(frames):
        video[t] = world[t : t + height, 3 * t : 3 * t + width]
        for start, speed, colour in zip(starts, speeds, colours, strict=True):
            row, column = (start + t * speed) % (height, width)
            video[t][(y - row) ** 2 + (x - column) ** 2 < (height // 10) ** 2] = colour
    return video
