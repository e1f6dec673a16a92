"""`salzoo predict`."""

from pathlib import Path
from typing import Annotated

import typer

from salzoo.cli import options


def predict(
    model: options.Model,
    video: str,
    output: Annotated[Path, typer.Option("--output", "-o")],
    frames: str | None = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
) -> None:
    """Write a model's predictions for a video."""
    from salzoo.export.predict import predict

    numbers = None if frames is None else [int(frame) for frame in frames.split(",")]
    roles = options.weights_by_role(weights)
    predict(model, video, output, frames=numbers, weights=roles, device=device, precision=precision)
