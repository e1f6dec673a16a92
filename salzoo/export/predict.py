"""Runs a model over a video and writes what it predicts."""

from collections.abc import Sequence
from pathlib import Path

from salzoo.data.video import Video
from salzoo.export.npz import write_npz
from salzoo.models.choice import Weights
from salzoo.models.loading import load_model


def predict(
    model: str | Path,
    video: str | Path,
    output: str | Path,
    *,
    frames: Sequence[int] | None = None,
    weights: Weights = None,
    device: str | None = None,
    precision: str = "auto",
) -> None:
    """Write a model's log densities for a video to `.npz`."""
    loaded = load_model(model, weights=weights, device=device, precision=precision)
    opened = Video.open(video, centerbias=loaded.centerbias)
    numbers = range(opened.n_frames) if frames is None else sorted(set(frames))
    write_npz(
        Path(output), numbers, opened.n_frames, (density for _, density in loaded.predict(opened, numbers))
    )
