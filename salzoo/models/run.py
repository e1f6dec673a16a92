"""Runs loaded models over a video, in step with one another, and checks what they yield."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from salzoo.core.errors import ContractError, SalzooError, cause
from salzoo.core.process import importable, keeping_freed_memory, torch_defaults, true_float32
from salzoo.data.dataset import Clip
from salzoo.data.decode import Frame
from salzoo.data.shared_decode import Resize
from salzoo.data.video import Grid, Video
from salzoo.models.checkpoints import held_digest
from salzoo.models.interface import DensityBatch, Ensemble, Predictor
from salzoo.models.kinds import ObjectModel, ResolvedModel

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
STATIC_REACH = 64
"""The frames of past that a recurrent model gets when one frame is repeated as its context."""

_NORMALISATION_TOLERANCE = 1e-3
_NOT_FINITE = "holds NaN, or comes from infinite or negative values"


@dataclass(frozen=True, eq=False)
class Model:
    """A model that is ready to predict."""

    resolved: ResolvedModel
    network: Predictor | Ensemble
    device: str
    precision: str
    members: tuple["Model", ...] = ()
    centerbias: Grid | None = None
    """What a fine-tuned model was trained with, for videos outside a dataset."""
    observed: bool = True
    """Whether to note the files and tensors that a third party's code takes in as it runs."""
    random_digest: str | None = None
    """Of its weights as they were loaded, if they were random."""

    @property
    def is_untrained(self) -> bool:
        """Whether it was loaded with random weights, and still has them."""
        own = self.random_digest and self.random_digest == held_digest(self.network)
        return bool(own) or any(member.is_untrained for member in self.members)

    @property
    def label(self) -> str:
        """Its name in tables."""
        return self.resolved.label

    def predict(
        self, video: Video | Frame | Path | str, frames: Sequence[int] | None = None, static: bool = False
    ) -> Iterator[tuple[int, Grid]]:
        """Frame numbers, ascending, each with its natural-log density on the model's grid.

        `video` may be a file, a folder of images, or a uint8 array of time × height × width × RGB.
        """
        if not isinstance(video, Video):
            opener = Video.from_array if isinstance(video, np.ndarray) else Video.open
            video = opener(video, centerbias=self.centerbias)  # type: ignore[arg-type]
        numbers = list(range(video.n_frames)) if frames is None else sorted({int(frame) for frame in frames})
        with video:
            for number, (batch,) in zip(numbers, predict_together([self], video, numbers, static), strict=True):
                yield number, batch.log_density[0].cpu().numpy()

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The state in which a plugin's code runs: no gradients, and this model's precision."""
        dtype = DTYPES.get(self.precision, torch.float32) if not self.members else torch.float32
        autocast = torch.autocast(torch.device(self.device).type, dtype, enabled=dtype != torch.float32)
        with torch_defaults(), torch.no_grad(), autocast, true_float32(), self.observing():
            yield

    def observing(self) -> AbstractContextManager[None]:
        """The state in which salzoo notes what a third party's code takes in, or borrows the caller's own module."""
        if isinstance(self.resolved, ObjectModel):
            return _borrowed(self.network, self.resolved.script_folder)
        third_party = self.resolved.third_party if self.observed else None
        return third_party.running(self.network) if third_party else nullcontext()


@contextmanager
def _borrowed(network: nn.Module, script_folder: Path | None) -> Iterator[None]:
    """Put the caller's module into evaluation mode, and each of its layers back into its own mode afterwards."""
    modes = [(module, module.training) for module in network.modules()]
    try:
        with importable(script_folder):
            network.eval()
            yield
    finally:
        for module, training in modes:  # from the outside in, since a layer may do more in `train` than set its flag
            if module.training != training:
                module.train(training)


def predict_together(
    models: Sequence[Model], video: Video, frames: Sequence[int], static: bool = False
) -> Iterator[list[DensityBatch]]:
    """For each of the ascending `frames`, every model's density as a batch of one.

    The models share one decode, and a model that is also a member of an ensemble runs once. With `static`, each
    frame is predicted from a clip that shows only that frame.
    """
    video.require(frames)
    if not frames:
        return
    run = _static if static else _checked
    with keeping_freed_memory():
        streams = {leaf: run(leaf, video, frames) for leaf in dict.fromkeys(_leaves(models))}
        for batches in zip(*streams.values(), strict=True):
            known = dict(zip(streams, batches, strict=True))
            yield [_combined(model, known, video) for model in models]


def _leaves(models: Sequence[Model]) -> list[Model]:
    return [leaf for model in models for leaf in _leaves(model.members) or [model]]


def _combined(model: Model, known: dict[Model, DensityBatch], video: Video) -> DensityBatch:
    if isinstance(model.network, Predictor):
        return known[model]
    members = [_combined(member, known, video) for member in model.members]
    with blamed(model, video), model.computing():
        return _validated(model.network.combine(members), ["a frame"])


def _static(model: Model, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
    spec = model.resolved.spec
    past = STATIC_REACH if spec.past is None else spec.past

    def predict(picture: Frame) -> DensityBatch:
        with video.frozen(picture, past + 1 + spec.future) as still:
            (batch,) = _checked(model, still, [past])
        return batch

    return map(predict, video.read(frames))


def _checked(model: Model, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
    """Calls the plugin at once, so that its reads are open before any model's are iterated."""
    assert isinstance(model.network, Predictor)
    with blamed(model, video), model.computing():
        batches = iter(model.network.predict_density(video, frames))
    return _frame_by_frame(model, video, frames, batches)


def _frame_by_frame(
    model: Model, video: Video, frames: Sequence[int], batches: Iterator[DensityBatch]
) -> Iterator[DensityBatch]:
    done, grid = 0, None
    while True:
        with blamed(model, video):
            with model.computing():
                batch = next(batches, None)
            if batch is None:
                if done != len(frames):
                    raise SalzooError(f"it gave {done} densities for {len(frames)} frames")
                return
            batch = _validated(batch, (f"frame {frame}" for frame in itertools.islice(frames, done, None)))
            done += len(batch.log_density)
            grid = grid or batch.log_density.shape[1:]
            if done > len(frames):
                raise SalzooError(f"it gave more densities than the {len(frames)} frames asked for")
            if grid != batch.log_density.shape[1:]:
                raise SalzooError("its grid changes size within the video")
        yield from map(DensityBatch, batch.log_density.split(1), batch.log_normaliser.split(1))


def _validated(batch: object, names: Iterator[str] | list[str]) -> DensityBatch:
    if not isinstance(batch, DensityBatch):
        raise SalzooError(f"it gave a {type(batch).__name__}; wrap it in DensityBatch.from_maps or from_logits")
    density = batch.log_density.detach().float()
    if density.dim() != 3 or not density.numel() or batch.log_normaliser.shape != density.shape[:1]:
        raise SalzooError(f"it gave densities of shape {tuple(density.shape)}, not frames × rows × columns")
    totals = density.exp().sum((1, 2)).masked_fill(~(batch.log_normaliser < torch.inf).to(density.device), torch.nan)
    wrong = ~((totals - 1).abs() < _NORMALISATION_TOLERANCE)
    if wrong.any():
        index = int(wrong.int().argmax())
        name, total = next(itertools.islice(names, index, None), "an extra frame"), float(totals[index])
        fault = f"sums to {total:.4g}, not 1" if np.isfinite(total) else _NOT_FINITE
        raise ContractError(f"its density for {name} {fault}")
    return DensityBatch(density, batch.log_normaliser.detach())


@contextmanager
def blamed(model: Model, video: Video) -> Iterator[None]:
    """Turn whatever goes wrong in a plugin into one message that names the model and the video."""
    try:
        yield
    except Exception as error:
        raise SalzooError(f"{model.label} failed on {video.name}: {cause(error).rstrip('.')}.") from error


ModelSetup = tuple[Model, Grid | None, bool]
"""A model, the centre bias that it gets, and whether each frame is repeated as its context."""


def watch(
    clip: Clip, frames: Sequence[int], setups: Sequence[ModelSetup], fit: Resize | None = None
) -> Generator[tuple[Frame | None, list[Grid]]]:
    """For each frame, its picture if `fit` is given, and each model's log density.

    Models with the same centre bias share one decode, with each other and with the pictures.
    """
    groups: dict[tuple[int, bool], list[int]] = {}
    for index, (_, centerbias, static) in enumerate(setups):
        groups.setdefault((id(centerbias), static), []).append(index)
    source = clip.decode
    with ExitStack() as stack:
        priors = {id(centerbias): centerbias for _, centerbias, _ in setups} or {id(None): None}
        videos = {key: stack.enter_context(Video(clip.name, clip.info, source, prior)) for key, prior in priors.items()}
        pictures = next(iter(videos.values())).read(frames, fit) if fit else itertools.repeat(None, len(frames))
        streams = [
            predict_together([setups[index][0] for index in members], videos[prior], frames, static)
            for (prior, static), members in groups.items()
        ]
        order = [index for members in groups.values() for index in members]
        for *batches, picture in zip(*streams, pictures, strict=True):
            found = dict(zip(order, itertools.chain.from_iterable(batches), strict=True))
            yield picture, [found[index].log_density[0].cpu().numpy() for index in range(len(setups))]
