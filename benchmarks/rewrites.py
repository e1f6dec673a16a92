"""What each of the host's rewrites gains in float32: a model's time without it, over its time with all of them.

    python benchmarks/rewrites.py

Each is timed on a model that has much use for it, with seeded weights, alternately with and without.
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

from common import scratch_home, write_clip
from inference import seconds_per_frame

from checkpoints import checkpoint  # isort: skip

import salzoo
from salzoo.models import accelerate
from salzoo.models.accelerate import layers
from salzoo_s3d.sharing import SharingModel

ROUNDS = 2
WITHOUT = {
    "Folding norms and fusing activations": ("unisal", patch.object(accelerate, "_plain_sequence", lambda _: False)),
    "oneDNN's packed convolutions": ("unisal", patch.object(layers, "on_onednn", lambda _: False)),
    "Winograd's method": ("salema", patch.object(accelerate.WinogradConv, "suits", lambda _: False)),
    "Upsampling frame by frame": ("tinyhd:m-quarter", patch.object(accelerate, "FastUpsample", lambda _: None)),
    "Sharing steps between windows": ("vinet", patch.object(SharingModel, "outputs", salzoo.WindowModel.outputs)),
}


def seconds(name, weights, video):
    return seconds_per_frame(salzoo.load_model(name, weights=weights, device="cpu", precision="fp32"), video)


def main():
    with scratch_home() as folder:
        video = write_clip(folder / "clip.mp4", 1024, 640, 360)
        for rewrite, (name, left_out) in WITHOUT.items():
            with tempfile.TemporaryDirectory() as scratch:
                weights, whole, without = checkpoint(Path(scratch), name), [], []
                for _ in range(ROUNDS):
                    whole.append(seconds(name, weights, video))
                    with left_out:
                        without.append(seconds(name, weights, video))
            print(f"| {rewrite} | `{name}` | {min(without) / min(whole):.2f} |", flush=True)


if __name__ == "__main__":
    main()
