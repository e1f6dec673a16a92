"""Clips of one bright spot that moves, viewers who follow it, and a model that finds it."""

import csv

import av
import numpy as np
import torch

from support import write_video

WIDTH, HEIGHT, N_FRAMES, FPS = 160, 96, 20, 10

_MODEL = """
import torch
import salzoo


class Bright(salzoo.Predictor):
    offsets = (0,)

    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(4.0))

    def predict_density(self, video, frames):
        for picture in video.read(frames):
            if video.name == "doomed" and self.gain > 5:
                raise RuntimeError("it broke")
            grey = torch.tensor(picture[2::4, 2::4, 1] / 255)
            yield salzoo.DensityBatch.from_logits(self.gain * grey[None])
"""


def spot(frame, seed=0):
    """Its x and y, which put its edges between the model's cells."""
    return 20 + 4 * frame + 20 * (seed % 3), 36 + 12 * (seed % 3)


def pictures(n=N_FRAMES, seed=0, width=WIDTH, height=HEIGHT):
    frames = np.full((n, height, width, 3), 40, np.uint8)
    for number, frame in enumerate(frames):
        x, y = spot(number, seed)
        frame[y - 8 : y + 8, x - 8 : x + 8] = 255
    return frames


def write_model(folder, name="bright"):
    (folder / f"{name}.py").write_text(_MODEL)
    return f"{folder / name}.py:Bright"


def write_weights(path, gain):
    torch.save({"gain": torch.tensor(float(gain))}, path)
    return path


def write_study(folder, names=("a", "b", "c"), subjects=4):
    """A name may start with its split, as in `val/a`."""
    random, rows = np.random.default_rng(0), []
    for seed, name in enumerate(names):
        write_video(folder / "videos" / f"{name}.mp4", pictures(seed=seed), FPS)
        for subject in range(0 if name.startswith("test/") else subjects):
            for frame in range(N_FRAMES):
                x, y = random.normal(spot(frame, seed), 3).round(1)
                rows.append([name.rpartition("/")[2], f"s{subject}", frame, x, y])
    with (folder / "gaze.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["video", "subject", "frame", "x", "y"], *rows])
    return folder


def read_film(path):
    """Each frame's time, and its picture."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    return np.array([frame.time for frame in frames]), np.stack([frame.to_ndarray(format="rgb24") for frame in frames])


def dots(picture):
    """Where the cyan of gaze is, as rows of x and y."""
    red, green, blue = picture.astype(int).transpose(2, 0, 1)
    return np.argwhere((green - red > 50) & (blue - red > 50))[:, ::-1]
