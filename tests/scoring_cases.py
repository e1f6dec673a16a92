"""Seeded maps and gaze on which salzoo's metrics are compared with pysaliency's."""

from dataclasses import dataclass

import numpy as np
import torch

from salzoo import VideoInfo, gaze_from_frames
from salzoo.scoring.density import UNIFORM_SHARE, Density
from salzoo.scoring.kde import GazeKde, Points
from salzoo.scoring.protocols import MAP_METRICS
from salzoo.scoring.scorer import GazeBatch, Scorer

SIGMA = 0.02
CASES = {
    "smooth 360p": (640, 360, "smooth"),
    "smooth 1080p": (1920, 1080, "smooth"),
    "8-bit with ties": (640, 360, "8-bit"),
    "noise, upright and odd": (217, 331, "noise"),
    "grid finer than the video": (176, 144, "smooth"),
    "constant": (320, 180, "constant"),
}


@dataclass
class Case:
    width: int
    height: int
    grids: np.ndarray
    x: np.ndarray
    y: np.ndarray
    negatives: tuple

    def full(self, frame):
        """The protocol's density, made without salzoo's code."""
        grid = torch.from_numpy(self.grids[frame]).double()[None, None]
        resized = torch.nn.functional.interpolate(grid, (self.height, self.width), mode="bilinear")[0, 0].numpy()
        # Rounded, or float64's last bit would break ties on plateaus.
        resized = np.round(resized, 11)
        return (1 - UNIFORM_SHARE) * resized / resized.sum() + UNIFORM_SHARE / resized.size

    def salzoo_scores(self):
        negatives = counts(*map(torch.from_numpy, self.negatives), (self.width, self.height))
        sigma = SIGMA * max(self.width, self.height)
        scorer = Scorer(self.width, self.height, sigma, negatives, MAP_METRICS, torch.device("cpu"))
        batches = (torch.from_numpy(own).split(scorer.batch_size) for own in (self.grids, self.x, self.y))
        rows = []
        for grids, x, y in zip(*batches, strict=True):
            density = Density(grids, self.width, self.height)
            rows.append(scorer.score(density, scorer.target(gaze_batch(x, y))) | {"ll": density.ll(x, y)})
        return {name: float(torch.cat([row[name] for row in rows]).double().mean()) for name in rows[0]}


def counts(x, y, size):
    """How many of the points lie on each pixel."""
    return torch.zeros(size[::-1]).index_put_((y, x), torch.ones(()), accumulate=True)


def gaze_batch(x, y):
    return GazeBatch(x, y, torch.ones_like(x, dtype=torch.bool), x)


def case(width, height, kind, frames=2, subjects=16, negatives=20_000):
    random = np.random.RandomState(width)
    rows, columns = np.mgrid[0:1:192j, 0:1:256j]
    spots = random.uniform(0.15, 0.85, (frames, 3, 2))
    blobs = np.exp(-((columns - spots[..., :1, None]) ** 2 + (rows - spots[..., 1:, None]) ** 2) / 0.01).sum(1)
    grids = {
        "smooth": blobs + 0.02 * (1.1 + np.sin(9 * rows + 7 * columns)) + 0.01 * rows,
        "8-bit": np.floor(255 * blobs / blobs.max()),
        "noise": random.uniform(size=blobs.shape),
        "constant": np.ones_like(blobs),
    }[kind].astype(np.float32)
    targets = spots[:, np.arange(subjects) % 3] + random.normal(0, 0.07, (frames, subjects, 2))
    targets[:, 0] = random.uniform(size=(frames, 2))
    targets[:, 1], targets[:, 2] = 0, targets[:, 3]  # a corner, and two points on one pixel
    size = np.array([width, height])
    x, y = (targets.clip(0, 0.999) * size).astype(np.int64).transpose(2, 0, 1).copy()
    others = (random.normal(0.5, 0.17, (negatives, 2)).clip(0, 0.999) * size).astype(np.int64)
    return Case(width, height, grids, x, y, (others[:, 0].copy(), others[:, 1].copy()))


KDE_SIZE, KDE_WIDTH = (320, 240), 0.03


def kde_points():
    """Gaze and queries, as pixel columns and rows, far from the borders."""
    return np.random.RandomState(0).randint((120, 90), (200, 150), (2, 16, 2))


def salzoo_kde():
    """LL in bits at the queries."""
    (x, y), (qx, qy) = kde_points().transpose(0, 2, 1)
    info = VideoInfo(*KDE_SIZE, 1, 30.0)
    kde = GazeKde(gaze_from_frames(info, np.zeros(16), x, y, np.arange(16)), info)
    nobody = -1
    queries = Points(torch.zeros(16, dtype=torch.int64), torch.tensor(qx), torch.tensor(qy), torch.full((16,), nobody))
    return kde.nearby(queries, 0.0, KDE_WIDTH).log2().numpy()
