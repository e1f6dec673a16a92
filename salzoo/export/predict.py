"""Runs models over videos, pictures or a dataset, and writes what they predict."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from salzoo.core.arguments import checked, listed
from salzoo.core.console import Advance, notify, progress
from salzoo.core.errors import SalzooError, some, unknown
from salzoo.core.files import digest, lock
from salzoo.data.dataset import Dataset, footage_notes, video_names
from salzoo.export.inputs import Input, excerpts_of, frame_numbers, open_input, with_gaze
from salzoo.export.media import IMAGE_READINGS, Item, Search
from salzoo.export.outputs import GREY_VIDEO, OVERLAYS, Destination, Output, scratch_for, spare_inputs, to_write
from salzoo.export.receipts import Origin, discard, read_receipts
from salzoo.models.device import device_type, pick_device
from salzoo.models.kinds import MapsFolder, ResolvedModel
from salzoo.models.options import Weights
from salzoo.models.precision import PRECISIONS
from salzoo.models.precomputed import find_maps
from salzoo.models.resolve import PREDICTION_VERSION, ModelLike, look_up, resolve

if TYPE_CHECKING:
    from salzoo.models.run import ModelSetup

_FAULTS_EXPLAINED = 10


@checked
def predict(
    model: "ModelLike | Sequence[ModelLike]",
    source: Item | Iterable[Item] | Dataset,
    output: str | Path,
    *,
    format: str | None = None,
    images: str | None = None,
    frames: Iterable[int] | None = None,
    every: int = 1,
    static: bool = False,
    data: str | Path | None = None,
    split: str | None = None,
    videos: Sequence[str] | None = None,
    weights: Weights = None,
    device: str | None = None,
    precision: str = "auto",
) -> list[Path]:
    """Write what models predict, and return the files, or folders of images. An export to a folder resumes.

    A bad video or picture does not stop the rest. Once those are written, one `SalzooError` names all the bad ones.

    Args:
        model: One model, as for `evaluate`, or a list of them.
        source: A video, a picture, a folder of either, a PIL image, a uint8 array (H×W×RGB for a picture, T×H×W×RGB
            for frames), or a list of these. Or else one dataset, by name, by a study's folder, or loaded.
        output: `NAME.npz` for log densities, `NAME.png` for a grey map, `NAME.jpg` or `NAME.mp4` for an overlay, or a
            folder.
        format: What a folder gets: `npz`, `png`, `jpg`, `mp4`, or `grey-mp4` for maps as a video, which the NTIRE
            challenge takes. By default `npz` for a dataset, and otherwise `png`.
        images: Whether a folder's images are the `frames` of one video, or separate `pictures`. By default salzoo
            judges, and says what it took them for.
        frames: Only these, counted from 0.
        every: Only every Nth of the frames.
        static: Repeat each frame through the model's whole context.
        data: Where a registered dataset already lies.
        split: By default `val`, else `test` if it has gaze, else all videos. Its gaze may be withheld.
        videos: Only these of a dataset.
        weights: A file in place of the published one, or files by role or model.
        device: By default CUDA if there is one.
        precision: `auto`, `fp32`, `bf16` or `fp16`.
    """
    names = [name if isinstance(name, str | Path) else look_up(name) for name in listed(model)]
    if not names:
        raise SalzooError("Name at least one model.")
    if precision not in PRECISIONS:
        raise unknown("precision", str(precision), PRECISIONS)
    if images not in (None, *IMAGE_READINGS):
        raise unknown("value of --images", str(images), IMAGE_READINGS)
    wanted = frame_numbers(frames)
    device, unfetched = pick_device(device), [look_up(name) for name in names]
    destination = Destination.of(output, format)
    if destination.format == GREY_VIDEO and (wanted is not None or every > 1):
        raise SalzooError(f"A {GREY_VIDEO} holds a map for every frame. Leave out --frames and --every.")
    search = Search(images, wants_video=destination.wants_video or wanted is not None or every > 1)
    given = open_input(source, search, data, split, video_names(videos))
    given = with_gaze(given) if destination.format in OVERLAYS else given
    excerpts, too_short = excerpts_of(given, wanted, int(every))
    faults = given.faults | too_short
    outputs = destination.outputs(given, excerpts, unfetched)  # any fault, before weights are downloaded
    for note in footage_notes(given.clips):
        notify(note)
    if outputs:
        models = resolve(names, weights)
        outputs = destination.outputs(given, excerpts, models)
        spare_inputs(outputs, _read_paths(given, models))
        with lock(str(destination.path.resolve())):
            export = _Export(given, destination.format_for(given), bool(static), device, precision)
            if pending := outputs if destination.is_file else export.missing(outputs):
                faults |= export.write(pending)
    if faults:
        raise _joined(faults, given.size)
    return [output.path for output in outputs]


def _joined(faults: Mapping[str, SalzooError], n_inputs: int) -> SalzooError:
    """One error that names every bad input, and gives the cause for the first few."""
    errors = list(faults.values())
    if n_inputs == 1:
        return errors[0]
    ending = "; the rest are written." if len(faults) < n_inputs else "."
    lines = [f"{len(faults):,} of {n_inputs:,} inputs failed{ending}"]
    lines += [f"  {error}" for error in errors[:_FAULTS_EXPLAINED]]
    if others := list(faults)[_FAULTS_EXPLAINED:]:
        lines.append(f"  Also: {some(others, len(others))}.")
    joined = SalzooError("\n".join(lines))
    joined.__cause__ = errors[0]
    return joined


def _read_paths(given: Input, models: Sequence[ResolvedModel]) -> Iterator[Path]:
    yield from given.paths
    for leaf in (leaf for model in models for leaf in model.leaves):
        yield from leaf.files.values()
        if isinstance(leaf, MapsFolder):
            yield from (leaf.folder, *(find_maps(leaf.folder, clip.name) for clip in given.clips))


@dataclass(frozen=True)
class _Export:
    given: Input
    format: str
    static: bool
    device: str
    precision: str

    def missing(self, outputs: Sequence[Output]) -> list[Output]:
        missing: set[Output] = set()
        for folder in dict.fromkeys(output.folder for output in outputs):
            own = [output for output in outputs if output.folder == folder]
            missing.update(to_write(own, [self._origin(output) for output in own]))
        if len(missing) < len(outputs):
            notify(f"Already written: {len(outputs) - len(missing)} of {len(outputs)}.")
        return [output for output in outputs if output in missing]

    def write(self, outputs: Sequence[Output]) -> dict[str, SalzooError]:
        """Make the outputs clip by clip. Returns the fault of each clip that failed, by name."""
        from salzoo.models.load import load_models

        resolved = list(dict.fromkeys(model for output in outputs for model in output.models))
        loaded = dict(zip(resolved, load_models(resolved, self.device, self.precision), strict=True))
        self._discard_stale(outputs)
        jobs = [list(own) for _, own in itertools.groupby(outputs, lambda output: output.excerpt.clip.name)]
        faults = {}
        with progress("Predicting", sum(len(job[0].excerpt.frames) for job in jobs), "frames") as advance:
            for job in jobs:
                clip = job[0].excerpt.clip
                prior = self.given.centerbias(clip)
                own = (loaded[model] for output in job for model in output.models)
                setups = [(model, prior if self.given.dataset else model.centerbias, self.static) for model in own]
                try:
                    self._write_clip(job, setups, advance)
                except SalzooError as error:
                    faults[clip.name] = error
        return faults

    def _write_clip(self, outputs: Sequence[Output], setups: Sequence["ModelSetup"], advance: Advance) -> None:
        excerpt = outputs[0].excerpt
        with ExitStack() as stack:
            scratches = {o: stack.enter_context(scratch_for(o, partial(self._origin, o))) for o in outputs}
            if self.format in OVERLAYS:
                from salzoo.export.overlay import write_overlay  # imports matplotlib

                write_overlay(outputs[0], scratches[outputs[0]], setups, advance)
            else:
                from salzoo.export.arrays import write_maps

                write_maps(scratches, setups, advance)
            for model in (model for output in outputs for model in output.models):
                model.note_inputs(excerpt.clip.name, excerpt.task)

    def _discard_stale(self, outputs: Sequence[Output]) -> None:
        """Before the first is replaced, so that an interruption cannot leave two models' files together."""
        for folder, output in {output.folder: output for output in outputs if output.folder}.items():
            maker = self._origin(output).maker
            discard(folder, [old for old in read_receipts(folder).values() if old.origin and old.origin.maker != maker])

    def _origin(self, output: Output) -> Origin:
        clip, span, split = output.excerpt.clip, output.excerpt.span, self.given.scored_split
        content, task = output.excerpt.content_digest, output.excerpt.task
        given = [leaf.files[role] for model in output.models for leaf in model.leaves for role in sorted(leaf.given)]
        settings = PREDICTION_VERSION, self.format, self.static, self.precision, device_type(self.device)
        inputs = [model.inputs_digest(clip.name, task) for model in output.models]
        return Origin(
            models=digest([model.location for model in output.models], given, self.static),
            maker=digest([model.fingerprint for model in output.models], settings),
            path=digest(clip.video.resolve()) if clip.video else content,
            video=content,
            context=digest(clip.info, inputs, split and split.key, clip.gaze.digest if clip.gaze else None),
            frames=digest(task, span.start, span.stop),
        )
