"""The check of a dataset: its counts and baselines, the signs of misread gaze, and a contact sheet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from salzoo.checks.gaze_motion import Excerpt, better_swapped, excerpts, is_upright, time_offset
from salzoo.core.arguments import checked
from salzoo.core.errors import SalzooError, some
from salzoo.core.files import atomic, digest, home
from salzoo.core.table import Table, printable
from salzoo.data.dataset import Clip, Dataset, DatasetLike, dataset_name, load_dataset
from salzoo.data.gaze import Floats, Gaze
from salzoo.data.probe import VideoInfo
from salzoo.data.video import Video
from salzoo.data.viewers import copies, misfits
from salzoo.evaluation.baselines import require_expected, split_baselines, video_baselines
from salzoo.results.store import read_record
from salzoo.scoring.protocols import find_protocol
from salzoo.scoring.split import Split
from salzoo.scoring.statistics import spread

_BASELINE_NAMES = {"centerbias": "centre bias", "frame_gold": "gold, per frame", "gold": "gold"}
_POINTS_PER_CLIP = 2000
_CENTRAL = 0.36, 0.62
"""Where the median gaze of a dataset lies, along at least one axis, as a fraction of the picture."""
_SWAP_ADVICE = "x and y are probably swapped; try exchanging the two columns."
_UNITS_ADVICE = "Check the unit of x and y and, for screen coordinates, the screen's size and the video's place on it."
_CLOCK_ADVICE = "Check the unit of time (s, ms or µs), its zero, and the frame rate behind any frame numbers."

_COLUMNS, _ROWS = 4, 6
_TILE_WIDTH, _TILE_HEIGHT, _CAPTION, _GAP = 384, 216, 22, 6
_BACKGROUND, _NO_VIDEO, _TEXT, _DOT = "#16181d", "#4a4f59", "#e8eaed", "#35f28a"
_OPENING_FRAMES = 300
"""Video is decoded from its start, so frames are taken from each clip's opening."""

_GazeByClip = Sequence[tuple[VideoInfo, Gaze]]


class Inspection(msgspec.Struct, frozen=True):
    """What one split holds, and what looks wrong with it."""

    dataset: str
    split: str
    n_clips: int
    n_videos: int
    """The number of clips whose video was found."""
    n_frames: int
    n_subjects: int | None
    """The number of viewers; None if the data does not say who looked."""
    n_gaze: int
    n_dropped: int
    """The number of source rows left out. A row may be a sample or a fixation; `n_gaze` counts points on frames."""
    n_compared: int
    """The number of clips whose gaze was compared with their motion. With none, a time offset goes unnoticed."""
    warnings: tuple[str, ...]
    is_upright: bool | None = None
    """Whether the motion shows that y runs downwards, or upwards; None if it shows neither."""


class DatasetCheck(msgspec.Struct, frozen=True):
    """The outcome of `check_dataset`. It is true if nothing looks wrong."""

    inspection: Inspection
    baselines: dict[str, float]
    """The centre bias's `sigma`, and the LL of `centerbias`, `frame_gold` and `gold`, as far as they exist."""
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    sheet: str | None
    """The path of the contact sheet, a picture of frames with their gaze drawn on."""
    settings: str | None = None
    """For a study in a folder, the `dataset.yaml` by which it was read."""

    def __bool__(self) -> bool:
        return not self.warnings

    def __repr__(self) -> str:
        seen = self.inspection
        rows = [
            ["clips", f"{seen.n_clips:,}, of which {seen.n_videos:,} have their video"],
            ["frames", f"{seen.n_frames:,}"],
            ["subjects", str(seen.n_subjects or "not known")],
            ["gaze points", f"{seen.n_gaze:,}"],
            ["dropped", f"{seen.n_dropped:,} source rows (lost, off the picture, or on no frame)"],
        ]
        rows += [
            [name, f"{self.baselines[key]:.3f} bit"] for key, name in _BASELINE_NAMES.items() if key in self.baselines
        ]
        if "sigma" in self.baselines:
            rows.append(["centre bias sigma", f"{self.baselines['sigma']:.2%}"])
        verdict = [f"Warning: {warning}" for warning in self.warnings] or ["Nothing looks misread."]
        table = str(Table("", [seen.dataset, f"split {seen.split}"], rows, [*self.notes, *verdict], labels=2))
        if self.sheet:
            table += f"\nContact sheet: {printable(self.sheet)}"
        if self.settings is None:
            return table
        lines = "".join(f"    {printable(line)}\n" for line in self.settings.splitlines())
        return f"Read by these settings, which can be saved as dataset.yaml:\n\n{lines}\n{table}"


@checked
def check_dataset(
    dataset: DatasetLike, *, data: str | Path | None = None, split: str | None = None, sheet: str | Path | None = None
) -> DatasetCheck:
    """Count what was read, fit the baselines, and flag swapped axes, wrong units and time offsets.

    The contact sheet is written to `sheet`, by default in salzoo's cache.
    """
    loaded = load_dataset(dataset, data=data, split=split)
    scored = Split(loaded, split or loaded.default_split(), find_protocol("salzoo"))
    inspection = inspect_dataset(loaded, scored.name)
    picture = Path(sheet) if sheet else home("cache") / "sheets" / f"{digest(dataset_name(dataset), scored.name)}.png"
    if inspection.n_videos:
        write_contact_sheet(loaded, scored.name, picture)
    baselines, warnings = {}, inspection.warnings
    try:
        baselines = _baseline_scores(scored)
        require_expected(scored, split_baselines(scored))
    except SalzooError as error:
        warnings += (" ".join(str(error).splitlines()),)
    notes = tuple(loaded.notes)
    if lone := _one_viewer_clips(scored):
        notes += (f"No gold standard for the whole split, as these clips have one viewer: {some(lone)}.",)
    if loaded.synthetic:
        notes += ("Videos and viewers are synthetic.",)
    if not inspection.n_compared:
        notes += ("Timing was not checked against the picture.",)
    if inspection.n_videos and inspection.is_upright is None:
        notes += ("The picture's motion is too little evidence of which way y runs. Look at the contact sheet.",)
    drawn = str(picture) if inspection.n_videos else None
    return DatasetCheck(inspection, baselines, warnings, notes, drawn, loaded.settings)


def inspect_dataset(dataset: Dataset, split: str) -> Inspection:
    """Count a split and look for misread gaze. It is quick, since it decodes only the openings of a few clips."""
    clips = dataset.split(split)
    tables = [clip.gaze for clip in clips if clip.gaze is not None]
    gaze_by_clip = [(clip.info, clip.gaze) for clip in clips if clip.gaze]
    misplaced = _position_warnings(gaze_by_clip) if gaze_by_clip else []
    mistimed = _coverage_warnings(gaze_by_clip) if gaze_by_clip else []
    sample = [] if misplaced else excerpts(clips)
    unlike = [] if dataset.settings else _subject_warnings(clips)  # the folder reader has compared a study's subjects
    out_of_step = _motion_warnings(sample) if sample else []
    return Inspection(
        dataset=dataset.name,
        split=split,
        n_clips=len(clips),
        n_videos=sum(clip.video is not None for clip in clips),
        n_frames=sum(clip.info.n_frames for clip in clips),
        n_subjects=len({subject for gaze in tables for subject in gaze.subjects}) or None,
        n_gaze=sum(len(gaze) for gaze in tables),
        n_dropped=sum(gaze.dropped for gaze in tables),
        n_compared=len(sample),
        warnings=(*_empty_warnings(clips), *misplaced, *mistimed, *unlike, *out_of_step),
        is_upright=is_upright(sample) if sample else None,
    )


def write_contact_sheet(dataset: Dataset, split: str, path: Path) -> None:
    """Write a PNG of frames from across the split, with their gaze. If no clip has its video, gaze is drawn on grey."""
    clips = dataset.split(split)
    clips = tuple(clip for clip in clips if clip.video) or clips
    shown = [clips[index] for index in spread(len(clips), _ROWS)]
    each = _COLUMNS * max(_ROWS // 2 // len(shown), 1)
    tiles = [tile for clip in shown for tile in _tiles(clip, spread(min(clip.info.n_frames, _OPENING_FRAMES), each))]
    width, height = tiles[0].width + _GAP, tiles[0].height + _GAP
    sheet = Image.new("RGB", (_COLUMNS * width + _GAP, -(-len(tiles) // _COLUMNS) * height + _GAP), _BACKGROUND)
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (_GAP + index % _COLUMNS * width, _GAP + index // _COLUMNS * height))
    try:
        with atomic(path) as scratch:
            sheet.save(scratch, "PNG")
    except OSError as error:
        raise SalzooError(f"Cannot write {path}: {error.strerror}.") from error


def _baseline_scores(split: Split) -> dict[str, float]:
    fit = split_baselines(split)
    records = [record for clip in split.clips if (record := read_record(video_baselines(split, fit, clip)))]
    measurable = ["centerbias"] if _one_viewer_clips(split) else _BASELINE_NAMES
    names = [name for name in measurable if name in records[0].points]
    lls = {name: float(np.concatenate([r.points[name] for r in records]).mean(dtype=np.float64)) for name in names}
    return lls | ({"sigma": fit.sigma} if fit.sigma else {})


def _one_viewer_clips(split: Split) -> list[str]:
    clips = split.dataset.split(split.name)
    return [clip.name for clip in clips if clip.gaze and len(clip.gaze.subjects) == 1]


def _empty_warnings(clips: Sequence[Clip]) -> list[str]:
    names = [clip.name for clip in clips if clip.gaze is not None and not len(clip.gaze)]
    return [f"No gaze falls on the picture of {some(names)}. {_UNITS_ADVICE} {_CLOCK_ADVICE}"] if names else []


def _subject_warnings(clips: Sequence[Clip]) -> list[str]:
    """Warnings about subjects who are copies of others, or whose gaze was read another way."""
    videos = defaultdict(list)
    for clip in clips:
        if clip.gaze:
            for first, second in copies(clip.gaze, clip.info):
                videos[f"The gaze of {second} is a copy of that of {first}"].append(clip.name)
            for misfit in misfits(clip.gaze, clip.info):
                videos[f"The gaze of {misfit.subject} follows that of the others, but {misfit.fault}"].append(clip.name)
    return [f"{fault}, on {some(names)}." for fault, names in videos.items()]


def _position_warnings(gaze_by_clip: _GazeByClip) -> list[str]:
    """The first misreading of x and y that would explain where the gaze lies."""
    thinned = [_thinned(gaze) for _, gaze in gaze_by_clip]
    pixels = np.concatenate(thinned)
    sizes = np.repeat([(info.width, info.height) for info, _ in gaze_by_clip], [len(xy) for xy in thinned], axis=0)
    middle = np.median(pixels / sizes, axis=0)
    where = f"Gaze centres on {middle[0]:.0%} of the width and {middle[1]:.0%} of the height"
    if np.quantile(pixels, 0.99) <= 1.5:
        return ["All gaze lies on the top left pixel. It is probably given from 0 to 1, and was read as pixels."]
    if middle.max() < _CENTRAL[0]:
        return [f"{where}, as if it were in degrees, percent, or pixels of a smaller picture. {_UNITS_ADVICE}"]
    oblong = sizes.max(axis=1) >= 1.25 * sizes.min(axis=1)
    if oblong.mean() > 0.5 and np.mean(pixels[oblong].max(axis=1) >= sizes[oblong].min(axis=1)) < 1e-3:
        return [f"Gaze keeps to a square in the top left of the picture. {_SWAP_ADVICE}"]
    if middle.min() > _CENTRAL[1]:
        return [f"{where}, as if it were in pixels of a larger screen. {_UNITS_ADVICE}"]
    return []


def _thinned(gaze: Gaze) -> Floats:
    step = len(gaze) // _POINTS_PER_CLIP + 1
    return np.stack([gaze.x[::step], gaze.y[::step]], axis=1)


def _coverage_warnings(gaze_by_clip: _GazeByClip) -> list[str]:
    """A warning about the clock, if gaze covers too little of a typical clip."""
    spans = [np.array([g.frame[0], g.frame[-1] + 1, len(np.unique(g.frame))]) / i.n_frames for i, g in gaze_by_clip]
    first, last, covered = np.median(spans, axis=0)
    if last - first < 0.9:
        return [f"Gaze runs only from {first:.0%} to {last:.0%} of a typical clip's length. {_CLOCK_ADVICE}"]
    if covered < 0.3:
        return [f"Only {covered:.0%} of a typical clip's frames have gaze. {_CLOCK_ADVICE}"]
    return []


def _motion_warnings(sample: Sequence[Excerpt]) -> list[str]:
    if better_swapped(sample):
        return [f"Gaze fits the picture's motion far better when mirrored along the diagonal. {_SWAP_ADVICE}"]
    if is_upright(sample) is False:
        return ["Gaze fits the picture's motion far better upside down. y may run upwards: try `origin: bottom-left`."]
    if (offset := time_offset(sample)) is None:
        return []
    fault, fix = ("late", "subtracting that from") if offset > 0 else ("early", "adding that to")
    return [
        f"Against the picture's motion, gaze comes about {abs(offset):.1f} s too {fault}. Check where the "
        f"recording's clock starts, or try {fix} its times."
    ]


def _tiles(clip: Clip, frames: Sequence[int]) -> Iterator[Image.Image]:
    width, height = clip.info.shown_size
    shrink = min(_TILE_WIDTH / width, _TILE_HEIGHT / height)
    size = max(round(width * shrink), 1), max(round(height * shrink), 1)
    scale = size[0] / clip.info.width, size[1] / clip.info.height
    font = ImageFont.load_default(13)
    for frame, picture in zip(frames, _pictures(clip, frames, size), strict=True):
        tile = Image.new("RGB", (_TILE_WIDTH, _TILE_HEIGHT + _CAPTION), _BACKGROUND)
        tile.paste(picture)
        draw = ImageDraw.Draw(tile)
        if clip.gaze is not None:
            gaze = clip.gaze.on([frame])
            for x, y in (np.stack([gaze.x, gaze.y], axis=1) * scale).tolist():
                draw.circle((x, y), 3, _DOT, "black")
        draw.text((0, _TILE_HEIGHT + 3), f"{clip.name}, frame {frame}", _TEXT, font)
        yield tile


def _pictures(clip: Clip, frames: Sequence[int], size: tuple[int, int]) -> list[Image.Image]:
    if clip.video is None:
        return [Image.new("RGB", size, _NO_VIDEO)] * len(frames)
    with Video.open(clip.video) as video:
        return [Image.fromarray(picture).resize(size) for picture in video.read(frames)]
