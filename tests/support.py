"""Helpers that many tests share."""

import functools
import subprocess
import sys
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np


def write_video(path, frames, fps=30, codec="libx264rgb"):
    """By default lossless, so that it decodes to exactly `frames`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        lossless = codec == "libx264rgb"
        options = {"qp": "0", "preset": "ultrafast"} if lossless else {}
        height, width = frames[0].shape[:2]
        picture = {"width": width, "height": height, "pix_fmt": "rgb24" if lossless else "yuv420p"}
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options=options, **picture)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path


def cli(*arguments):
    """Run the command line in this process, and return its `code`, `out` and `err`."""
    from typer.testing import CliRunner

    from salzoo.cli import app

    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    return SimpleNamespace(code=result.exit_code, out=result.stdout, err=result.stderr)


def command(*arguments):
    """The argument list that runs the command line in a new process."""
    return [sys.executable, "-m", "salzoo", *map(str, arguments)]


run = functools.partial(subprocess.run, capture_output=True, text=True, timeout=300, check=False)
