"""Predicts one clip and streams the result into its outputs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from salzoo.data.video import Grid
from salzoo.evaluation.plan import video_of
from salzoo.export.npz import npz_writer
from salzoo.export.sources import Selection
from salzoo.export.watching import Viewer, watch

Advance = Callable[[int], None]


def write_maps(selection: Selection, paths: Mapping[Path, Viewer], format: str, advance: Advance) -> None:
    """Each viewer's densities, as `npz` or `png`."""
    with ExitStack() as stack:
        writers = [_map_writer(stack, selection, path, format) for path in paths]
        watched = stack.enter_context(closing(watch(selection.clip, selection.frames, list(paths.values()))))
        for frame, (_, densities) in zip(selection.frames, watched, strict=True):
            for write, density in zip(writers, densities, strict=True):
                write(frame, density)
            advance(1)


def write_overlay(selection: Selection, path: Path, viewers: Sequence[Viewer], advance: Advance) -> None:
    """The viewers side by side, with the clip's gaze, timing and sound."""
    from salzoo.export.canvas import Canvas
    from salzoo.export.mp4 import mp4_writer, original_timing

    clip, frames = selection.clip, selection.frames
    canvas = Canvas(clip.info, [model.label + " (static)" * static for model, _, static in viewers])
    timing = original_timing(video_of(clip), clip.info, frames, selection.span)
    with (
        mp4_writer(path, canvas.width, canvas.height, timing) as add,
        closing(watch(clip, frames, viewers, canvas.fit)) as watched,
    ):
        for frame, (picture, densities) in zip(frames, watched, strict=True):
            assert picture is not None
            add(canvas.draw(picture, densities, clip.gaze and clip.gaze.on([frame])))
            advance(1)


def _map_writer(stack: ExitStack, selection: Selection, path: Path, format: str) -> Callable[[int, Grid], None]:
    if format == "npz":
        return stack.enter_context(npz_writer(path, selection.frames, selection.clip.info.n_frames))
    from salzoo.export.png import write_png

    path.mkdir()
    return partial(write_png, path, selection.clip.info)
