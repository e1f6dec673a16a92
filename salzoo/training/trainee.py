"""A model made ready for training."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import torch
from torch import nn

from salzoo.core.errors import SalzooError, require_known
from salzoo.core.files import digest
from salzoo.models.accelerate import accelerate
from salzoo.models.checkpoints import tensors_digest
from salzoo.models.device import device_type
from salzoo.models.interface import Ensemble, StreamModel, Trainable, WindowModel
from salzoo.models.kinds import ResolvedModel
from salzoo.models.load import build, require_options
from salzoo.models.options import plain_options
from salzoo.models.resolve import PREDICTION_VERSION
from salzoo.models.run import Model

WHOLE = "whole"
_TRAINED_RATE, _UNTRAINED_RATE = 5e-5, 1e-3
"""Adam's learning rates for a whole network."""


@dataclass(frozen=True, eq=False)
class Trainee:
    """A model in float32, of which one part is unfrozen."""

    model: Model
    part: str
    parameters: list[nn.Parameter]
    frozen_key: str
    """Covers all of the model that can change its frozen features."""
    learning_rate: float
    """The one that suits the part."""

    @property
    def trainable(self) -> Trainable:
        """The network, where it is one whose frozen features can be cached."""
        assert isinstance(self.model.network, Trainable)
        return self.model.network

    def set_training(self, training: bool) -> None:
        """Batch norms keep their statistics, which single frames could not estimate."""
        for module in self.model.network.modules():
            module.training = training and not isinstance(module, nn.modules.batchnorm._BatchNorm)


def trainable_part(label: str, kind: type, part: str | None) -> str:
    """The part to train of a network of that class, which is by default its first."""
    if issubclass(kind, Ensemble):
        raise SalzooError(f"{label} is an ensemble, and has no weights of its own. Fine-tune its members.")
    if not issubclass(kind, Trainable | WindowModel | StreamModel):
        raise SalzooError(f"{label} cannot be fine-tuned: it is no window or stream model, nor a salzoo.Trainable.")
    parts = kind.parts if issubclass(kind, Trainable) else [WHOLE]
    require_known("part", [part] if part else [], parts, f"of {label}")
    return part or next(iter(parts))


def all_options(resolved: ResolvedModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's options with its plain defaults spelt out, since a later release may change those."""
    given = plain_options(given)
    require_options(resolved, given)
    accepted = inspect.signature(resolved.spec.load()).parameters
    defaults = {name: p.default for name, p in accepted.items() if isinstance(p.default, bool | int | float | str)}
    return plain_options(defaults | resolved.spec.options | given)


def prepare(resolved: ResolvedModel, options: dict[str, Any], part: str | None, device: str) -> Trainee:
    """Build the model, and unfreeze the part. One that is not `Trainable` trains whole, as its plugin wrote it."""
    resolved = replace(resolved, spec=msgspec.structs.replace(resolved.spec, options=options))
    model = build(resolved, device)
    network, part = model.network, trainable_part(resolved.label, type(model.network), part)
    if isinstance(network, Trainable):
        parameters, rate = list(dict.fromkeys(network.trainable_parameters(part))), network.parts[part]
    else:
        unfrozen = [own for own in network.parameters() if own.requires_grad]
        parameters = [own for own in unfrozen or network.parameters() if own.is_floating_point()]
        rate = _UNTRAINED_RATE if resolved.has_random_weights else _TRAINED_RATE
    if not parameters:
        raise SalzooError(f"{resolved.label} cannot be fine-tuned, as it has no parameters.")
    network.requires_grad_(False)
    for parameter in parameters:
        parameter.requires_grad_(True)
    if resolved.spec.accelerate and isinstance(network, Trainable):
        accelerate(network, torch.float32)  # only now, as it keeps copies of the weights that are frozen
    frozen = [tensor for tensor in (*network.parameters(), *network.buffers()) if not tensor.requires_grad]
    key = digest(resolved.fingerprint, PREDICTION_VERSION, part, device_type(device), tensors_digest(frozen))
    return Trainee(model, part, parameters, key, rate)


@contextmanager
def seeded(device: str, *purpose: object) -> Iterator[None]:
    """Seed torch, and afterwards give the caller back the generators' states."""
    where = torch.device(device)
    with torch.random.fork_rng([where] if where.type == "cuda" else []):
        torch.manual_seed(int(digest(purpose)[:15], 16))
        yield
