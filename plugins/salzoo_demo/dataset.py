"""The demo dataset. Its videos are made on first use, and its seeded gaze on every load."""

from pathlib import Path

import salzoo
from salzoo import Clip, Dataset, DatasetRequest
from salzoo_demo.scenes import INFO, Shot, shots
from salzoo_demo.viewers import simulate

_CLIPS = (  # name, split, frame of the cut
    ("downs", "train", None),
    ("dunes", "train", None),
    ("glen", "train", 40),
    ("heath", "train", None),
    ("meadow", "val", None),
    ("ridge", "val", 36),
    ("steppe", "val", None),
    ("valley", "val", None),
)


def load(request: DatasetRequest) -> Dataset:
    """Four training and four validation clips of three seconds, with eight viewers."""
    if request.root is not None:
        raise salzoo.SalzooError(f"{request.spec.name} is generated, so it is not read from {request.root}.")
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    folder = salzoo.home("datasets") / request.spec.name / salzoo.digest(sources)
    clips = []
    for seed, (name, split, cut) in enumerate(_CLIPS):
        story, video = shots(seed, cut), folder / f"{name}.mp4"
        if not video.exists():
            _generate(video, story)
        clips.append(Clip(name, INFO, simulate(story, seed), video, split))
    return Dataset(request.spec.name, tuple(clips))


def _generate(video: Path, story: list[Shot]) -> None:
    from salzoo_demo.painting import write_clip

    with salzoo.lock(str(video)):
        if not video.exists():
            with salzoo.atomic(video) as scratch:
                write_clip(scratch, story)
