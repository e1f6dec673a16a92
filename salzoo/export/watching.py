"""Runs models over one clip, and gives their densities beside its pictures."""

import itertools
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from functools import partial

from salzoo.data.dataset import Clip
from salzoo.data.decode import Frame, decode
from salzoo.data.sharing import Resize
from salzoo.data.video import Grid, Video
from salzoo.evaluation.plan import video_of
from salzoo.models.running import Model, predict_together

Viewer = tuple[Model, Grid | None, bool]
"""A model, the centre bias that it gets, and whether each frame is repeated as its context."""


def watch(
    clip: Clip, frames: Sequence[int], viewers: Sequence[Viewer], fit: Resize | None = None
) -> Generator[tuple[Frame | None, list[Grid]]]:
    """For each frame, its picture if `fit` is given, and each viewer's log density.

    Viewers with the same centre bias share one decode, with each other and with the pictures.
    """
    groups: dict[tuple[int, bool], list[int]] = {}
    for index, (_, centerbias, static) in enumerate(viewers):
        groups.setdefault((id(centerbias), static), []).append(index)
    source = partial(decode, video_of(clip), clip.info)
    with ExitStack() as stack:
        priors = {id(centerbias): centerbias for _, centerbias, _ in viewers} or {id(None): None}
        videos = {key: stack.enter_context(Video(clip.name, clip.info, source, prior)) for key, prior in priors.items()}
        pictures = next(iter(videos.values())).read(frames, fit) if fit else itertools.repeat(None, len(frames))
        streams = [
            predict_together([viewers[index][0] for index in members], videos[prior], frames, static)
            for (prior, static), members in groups.items()
        ]
        order = [index for members in groups.values() for index in members]
        for *batches, picture in zip(*streams, pictures, strict=True):
            found = dict(zip(order, itertools.chain.from_iterable(batches), strict=True))
            yield picture, [found[index].log_density[0].cpu().numpy() for index in range(len(viewers))]
