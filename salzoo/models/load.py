"""Builds a model, loads its weights, and chooses its precision on a device."""

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from salzoo.core import process
from salzoo.core.arguments import checked
from salzoo.core.console import notify
from salzoo.core.errors import ContractError, SalzooError, cause, require_known, some
from salzoo.core.files import load_or_compute, lock
from salzoo.data.video import Grid, Video, moving_target
from salzoo.download.transfer import checksum_fault
from salzoo.models import tuned
from salzoo.models.accelerate import accelerate, exempt_sensitive_layers
from salzoo.models.checkpoints import held_digest, load_strictly, read_checkpoint
from salzoo.models.contract import require_contract
from salzoo.models.device import Fast, fast_precisions, pick_device, require_device
from salzoo.models.interface import DensityBatch, Ensemble, Predictor
from salzoo.models.kinds import TUNED_ROLE, ObjectModel, ResolvedModel, TunedModel
from salzoo.models.objects import borrow
from salzoo.models.options import Weights, option_text
from salzoo.models.precision import decision_path, joined_precision, known_precision
from salzoo.models.precomputed import open_maps
from salzoo.models.resolve import ModelLike, resolve
from salzoo.models.run import DTYPES, Model

MAX_SHIFT_BITS = 0.005
"""How far a reduced precision may move the expected LL."""
MAX_SPREAD_BITS = 0.0125
"""The root mean square by which a reduced precision may move a single gaze point's LL.

Rounding errors do not cancel on real footage as they do here: on real weights, LL moved by a third of this spread.
"""

_RANDOM_WEIGHTS = (
    "{label} is untrained: its weights are still random ({names}), so its scores are marked, and are not ranked with"
    " those of trained models. Give a checkpoint with --weights, or declare one in its spec's `files`. Build a part"
    " that is meant to be random within `with salzoo.fixed_seeds():`."
)
_FRAMES = (24, 26)
_LARGE_BYTES = 20e6
"""Models with fewer bytes of weights load faster than garbage is collected."""


@checked
def load_model(
    model: ModelLike, *, weights: Weights = None, device: str | None = None, precision: str = "auto"
) -> Model:
    """A model by name, with its published weights unless others are given."""
    return load_models(resolve([model], weights), pick_device(device), precision)[0]


def load_models(
    models: Sequence[ResolvedModel], device: str, precision: str, *, fast: Fast | None = None, untrained: bool = False
) -> list[Model]:
    """Load each of the models. One that is also a member of an ensemble is loaded once.

    `auto` chooses among the `fast` precisions, by default this device's. With `untrained`, a model that says that it
    has yet to be trained is accepted.
    """
    loaded: dict[str, Model] = {}

    def load(resolved: ResolvedModel) -> Model:
        if isinstance(resolved, ObjectModel):
            require_device(device)
            return borrow(resolved, device, str(known_precision(resolved, device, precision)))
        if resolved.label not in loaded:
            model = build(resolved, device, tuple(load(member) for member in resolved.members))
            if not untrained and isinstance(model.network, Predictor):
                model.network.require_trained()
            if resolved.third_party and (names := resolved.third_party.random_tensors):
                notify(_RANDOM_WEIGHTS.format(label=resolved.label, names=some(names, 3)))
                model = replace(model, random_digest=held_digest(model.network))
            loaded[resolved.label] = model if model.members else _prepared(model, precision, fast)
        return loaded[resolved.label]

    return [load(resolved) for resolved in models]


def build(resolved: ResolvedModel, device: str, members: tuple[Model, ...] = ()) -> Model:
    """The network as its plugin wrote it, with none of its layers rewritten."""
    require_device(device)
    network = resolved.third_party.take_network() if resolved.third_party else load_network(resolved)
    if resolved.checksums != resolved.fingerprint.weights:
        raise SalzooError(f"The weights of {resolved.label} changed while they were being loaded. Repeat the command.")
    precision = joined_precision([member.precision for member in members] or ["fp32"])
    if resolved.spec.accelerate and isinstance(network, Predictor):
        network.requires_grad_(False)._channels_last = True
    return Model(resolved, network.eval().to(device), device, precision, members, _tuned_centerbias(resolved))


def build_as_written(resolved: ResolvedModel, device: str) -> Model:
    """A new copy of the model in float32, as it would run if its spec did not ask to be accelerated."""
    members = tuple(build_as_written(member, device) for member in resolved.members)
    return Model(resolved, load_network(resolved).to(device), device, "fp32", members)


def load_network(resolved: ResolvedModel, seed: int = 0) -> Predictor | Ensemble:
    """Call the model's constructor and load its weights. What either draws at random follows from `seed`."""
    if sum(path.stat().st_size for path in resolved.files.values()) > _LARGE_BYTES:
        process.release_dropped_models()
    with process.importable(resolved.script_folder), process.fixed_seeds(seed):
        resolved.spec.load()  # what importing draws must not shift the constructor's draws
    with process.importable(resolved.script_folder), process.fixed_seeds(seed):
        network = _construct(resolved)
        try:
            if isinstance(resolved, TunedModel):
                state = read_checkpoint(resolved.files[TUNED_ROLE])
                state.pop(tuned.CENTERBIAS_KEY, None)
                load_strictly(network, state)
            elif isinstance(network, Predictor):
                network.load_weights(resolved.files)
        except Exception as error:
            files = f" from {', '.join(map(str, resolved.files.values()))}" if resolved.files else ""
            raise SalzooError(
                f"Cannot load {resolved.label}{files}. {_other_variant(resolved) or cause(error)}"
            ) from error
    try:
        require_contract(network)
    except ContractError as error:
        raise ContractError(f"Cannot run {resolved.label}. {error}") from None
    return network.eval()


def _other_variant(resolved: ResolvedModel) -> str | None:
    """Where a file that does not load is another variant's published one, a sentence that says whose."""
    siblings = resolved.plugin.models if resolved.plugin else ()
    for spec, role in itertools.product(siblings, resolved.given):
        source = spec.files.get(role)
        is_other = source != resolved.spec.files.get(role)
        if source and is_other and source.has_checksum and not checksum_fault(source, resolved.files[role]):
            return f"That is the published file of {spec.label}."
    return None


def require_options(resolved: ResolvedModel, given: Mapping[str, Any]) -> None:
    """Refuse an option that the model's constructor lacks, and text where its default is a number or a switch."""
    accepted = inspect.signature(resolved.spec.load()).parameters if given else {}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        require_known("option", given, accepted, f"of {resolved.base_label}")
    for name, value in given.items():
        if name in accepted and isinstance(default := accepted[name].default, int | float) and isinstance(value, str):
            like = option_text(default)
            raise SalzooError(
                f"The option {name} of {resolved.base_label} takes a value such as {like}, not '{value}'."
            )


def _construct(resolved: ResolvedModel) -> Predictor | Ensemble:
    spec = resolved.spec
    factory, kind = spec.load(), Ensemble if spec.members else Predictor
    require_options(resolved, resolved.given_options)
    try:
        network: Predictor | Ensemble = factory(**spec.options)
    except Exception as error:
        raise SalzooError(f"Cannot build {spec.label}. {cause(error)}") from error
    if not isinstance(network, kind):
        raise SalzooError(f"{spec.loader} must be a salzoo.{kind.__name__}, as a WindowModel or a StreamModel is.")
    return network


def _tuned_centerbias(resolved: ResolvedModel) -> Grid | None:
    if not isinstance(resolved, TunedModel):
        return None
    with safe_open(resolved.files[TUNED_ROLE], "np") as file:
        names = file.keys()
        return file.get_tensor(tuned.CENTERBIAS_KEY) if tuned.CENTERBIAS_KEY in names else None


def _prepared(model: Model, requested: str, fast: Fast | None) -> Model:
    fast = fast_precisions(model.device) if fast is None else fast
    precision = known_precision(model.resolved, model.device, requested, fast)
    if precision is None:
        path = decision_path(model.resolved, model.device, fast)
        with lock(str(path)):
            precision = load_or_compute(path, str, lambda: decide(model, fast))
    return with_precision(model, precision)


def with_precision(model: Model, precision: str) -> Model:
    """The same network, prepared for another precision. `model` itself is not to be used afterwards."""
    if model.resolved.spec.accelerate:
        accelerate(model.network, DTYPES[precision])
    elif precision != "fp32":
        exempt_sensitive_layers(model.network, DTYPES[precision])
    return replace(model, precision=precision)


def decide(model: Model, fast: Fast) -> str:
    """The first reduced precision that the hardware is fast at and that stays close to float32; else `fp32`."""
    candidates = fast if any(True for _ in model.network.parameters()) else ()
    if not candidates:
        return "fp32"
    reference = _on_builtin_clip(with_precision(model, "fp32"))
    for precision in candidates:
        try:
            shift, spread = deviation(reference, _on_builtin_clip(with_precision(model, precision)))
        except SalzooError:
            continue  # it overflowed, or an operation lacks this precision
        if shift <= MAX_SHIFT_BITS and spread <= MAX_SPREAD_BITS:
            return precision
    return "fp32"


def deviation(reference: Tensor, other: Tensor) -> tuple[float, float]:
    """The shift and spread of LL in bits, for gaze drawn mostly from `reference` and partly from anywhere."""
    cells = reference[0].numel()
    exact, rounded = (density.double().exp() + 1e-6 / cells for density in (reference, other))
    gaze = (0.8 * exact + 0.2 / cells) / len(exact)
    change = (rounded / exact).log2()
    return abs(float((gaze * change).sum())), math.sqrt((gaze * change**2).sum())


def _on_builtin_clip(model: Model) -> Tensor:
    video = Video.from_array(moving_target(), centerbias=np.ones((1, 1), np.float32))
    return torch.stack([torch.from_numpy(density) for _, density in model.predict(video, _FRAMES)])


class PrecomputedMaps(Predictor):
    """A model that reads each video's maps from a folder."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = Path(folder)

    def predict_density(self, video: Video, frames: Sequence[int]) -> Iterator[DensityBatch]:
        if video.still:
            raise SalzooError("precomputed maps cannot be predicted again with --static")
        maps = open_maps(self._folder, video.name, video)
        normalised = DensityBatch.from_logits if maps.are_logs else DensityBatch.from_maps
        for one in maps.read(frames):
            batch = normalised(torch.from_numpy(one.astype(np.result_type(one.dtype.type, np.float32)))[None])
            yield DensityBatch(batch.log_density.to(self.device), batch.log_normaliser.to(self.device))
