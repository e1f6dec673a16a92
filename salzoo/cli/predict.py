"""`salzoo predict`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from salzoo.cli import options
from salzoo.core import limits
from salzoo.core.errors import SalzooError
from salzoo.core.table import printable

_SOURCE = "A video file, a folder of numbered images, a dataset's name, or the folder of your own study."
_OUTPUT = "NAME.npz for log densities, NAME.mp4 for an overlay, or a folder."
_FORMAT = "What a folder gets. By default png for a video and npz for a dataset."


def predict(
    models: options.Models,
    source: Annotated[str, typer.Argument(metavar="VIDEO|DATASET", help=_SOURCE)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help=_OUTPUT)],
    format: Annotated[str | None, typer.Option(metavar="npz|png|mp4", help=_FORMAT)] = None,
    frames: Annotated[str | None, typer.Option(metavar="5,40-90", help="Only these, counted from 0.")] = None,
    every: options.Every = 1,
    static: options.Static = False,
    data: options.Data = None,
    split: options.Split = None,
    videos: options.Videos = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
) -> None:
    """Write predictions as densities, images or an overlay video. Repeating an export to a folder resumes it."""
    from salzoo.export.predict import predict

    predict(
        options.items(models) or list[str](),
        source,
        output,
        format=format,
        frames=None if frames is None else frame_numbers(frames),
        every=every,
        static=static,
        data=data,
        split=split,
        videos=options.items(videos),
        weights=options.weights_by_role(weights),
        device=device,
        precision=precision,
    )
    print(printable(str(output)))


def frame_numbers(text: str) -> set[int]:
    """From numbers and ranges, such as `5,40-90`. A range includes both its ends."""
    numbers: set[int] = set()
    for item in options.items(text) or ():
        found = re.fullmatch(r"(\d{1,12})(?:\s*-\s*(\d{1,12}))?", item)
        if not found or int(found[1]) > (last := int(found[2] or found[1])):
            raise SalzooError(f"--frames takes numbers from 0 and rising ranges, as in 5,40-90; not '{item}'.")
        limits.enforce(last, limits.MAX_FRAMES, "The frame asked for")
        numbers.update(range(int(found[1]), last + 1))
    return numbers
