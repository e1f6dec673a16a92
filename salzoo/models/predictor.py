"""The predict-density interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from salzoo.core.errors import SalzooError, cause
from salzoo.core.specs import ModelSpec
from salzoo.data.video import Video
from salzoo.models.checkpoint import StateDict, load_strictly, read_checkpoint


@dataclass(frozen=True)
class DensityBatch:
    """Predictions for the next few frames wanted, on a grid that covers the whole picture."""

    log_density: Tensor
    """Frames × rows × columns, natural logs. Each frame's probabilities sum to 1."""
    log_normaliser: Tensor
    """For each frame, the log of the sum that its raw map was divided by."""

    @classmethod
    def from_logits(cls, logits: Tensor) -> "DensityBatch":
        """From log densities that need not be normalised."""
        logits = logits.float()
        log_normaliser = logits.logsumexp((-2, -1))
        return cls(logits - log_normaliser[..., None, None], log_normaliser)

    @classmethod
    def from_maps(cls, maps: Tensor) -> "DensityBatch":
        """From non-negative maps of any scale. A map of zeros prefers no place, and becomes uniform."""
        blank = (maps == 0).flatten(-2).all(-1)
        batch = cls.from_logits((maps.float() + blank[..., None, None]).log())
        return cls(batch.log_density, batch.log_normaliser.masked_fill(blank, -torch.inf))

    def raw_maps(self) -> Tensor:
        """The maps before they were normalised."""
        return (self.log_density + self.log_normaliser[:, None, None]).exp()


class Predictor(nn.Module, ABC):
    """A model. The host builds it from its spec's options, loads its weights and moves it to the device.

    It then runs in evaluation mode, without gradients, and under autocast if precision is reduced.
    """

    def __init__(self) -> None:
        super().__init__()
        self._anchor: Tensor
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where the host has put this model."""
        return self._anchor.device

    @abstractmethod
    def predict_density(self, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
        """One density for each of the ascending `frames`, in order, in batches of any size."""

    def load_weights(self, files: Mapping[str, Path]) -> None:
        """Load the spec's files, given by role. Every key and shape must fit."""
        if "network" in files:
            load_strictly(self, self.translate(read_checkpoint(files["network"])))

    def translate(self, checkpoint: StateDict) -> StateDict:
        """From the published file's contents to this module's state dict."""
        return checkpoint


class Ensemble(nn.Module, ABC):
    """A model made of the `members` that its spec names. The host runs each member once."""

    @abstractmethod
    def combine(self, members: Sequence[DensityBatch]) -> DensityBatch:
        """From the members' predictions for the same frames, in the spec's order."""


class Trainable(ABC):
    """What a `Predictor` adds so that it can be fine-tuned: its forward pass, cut in two.

    `part` says where the cut lies. All before it is frozen, so its results can be cached.
    """

    parts: Mapping[str, float]
    """The parts that can be trained, the default first, each with a learning rate that suits Adam."""

    @abstractmethod
    def trainable_parameters(self, part: str) -> Iterable[nn.Parameter]:
        """The parameters after the cut."""

    @abstractmethod
    def frozen_features(self, video: Video, frames: Sequence[int], part: str) -> Iterator[Tensor]:
        """For each of the ascending `frames`, all that `head` needs of the pictures."""

    @abstractmethod
    def head(self, features: Tensor, video: Video, part: str) -> Tensor:
        """Differentiable log densities, which need not be normalised, from one video's stacked features.

        `video` gives the size and the centre bias; its frames are not to be read.
        """


def construct(spec: ModelSpec) -> Predictor | Ensemble:
    """The spec's network before any weights are loaded. What it draws at random is the same every time."""
    factory, kind = spec.load(), Ensemble if spec.members else Predictor
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            network: Predictor | Ensemble = factory(**spec.options)
    except Exception as error:
        raise SalzooError(f"Cannot build {spec.label}. {cause(error)}") from error
    if not isinstance(network, kind):
        raise SalzooError(f"{spec.loader} must be a salzoo.{kind.__name__}, as a WindowModel or a StreamModel is.")
    return network
