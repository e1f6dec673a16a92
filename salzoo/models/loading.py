"""Builds models, loads their weights, and prepares them for a device."""

from collections.abc import Sequence
from pathlib import Path

from salzoo.core import tuned
from salzoo.core.errors import SalzooError, cause
from salzoo.core.files import lock
from salzoo.models import hardware
from salzoo.models.checkpoint import load_strictly, read_checkpoint
from salzoo.models.choice import TUNED_ROLE, Choice, Weights, choose
from salzoo.models.precision import decide, with_precision
from salzoo.models.predictor import Predictor, construct
from salzoo.models.running import Model

_LARGE_BYTES = 20e6
"""Of weights. Smaller models load faster than garbage is collected."""


def load_model(
    model: str | Path, *, weights: Weights = None, device: str | None = None, precision: str = "auto"
) -> Model:
    """A model by name, with its published weights unless others are given."""
    return load_models(choose([model], weights), hardware.pick_device(device), precision)[0]


def load_models(choices: Sequence[Choice], device: str, precision: str) -> list[Model]:
    """Each of the models. One that is also a member of an ensemble is loaded once."""
    loaded: dict[str, Model] = {}

    def load(choice: Choice) -> Model:
        if choice.label not in loaded:
            model = build(choice, device, tuple(load(member) for member in choice.members))
            loaded[choice.label] = model if model.members else _prepared(model, precision)
        return loaded[choice.label]

    return [load(choice) for choice in choices]


def build(choice: Choice, device: str, members: tuple[Model, ...] = ()) -> Model:
    """The frozen network as its plugin wrote it, in float32 and with none of the host's speed-ups."""
    hardware.require_device(device)
    if sum(path.stat().st_size for path in choice.files.values()) > _LARGE_BYTES:
        hardware.release_dropped_models()
    network, centerbias = construct(choice.spec), None
    try:
        if choice.record:
            state = read_checkpoint(choice.files[TUNED_ROLE])
            centerbias = state.pop(tuned.CENTERBIAS_KEY).numpy() if tuned.CENTERBIAS_KEY in state else None
            load_strictly(network, state)
        elif isinstance(network, Predictor):
            network.load_weights(choice.files)
    except Exception as error:
        files = f" from {', '.join(map(str, choice.files.values()))}" if choice.files else ""
        raise SalzooError(f"Cannot load {choice.label}{files}. {cause(error)}") from error
    precision = hardware.joined_precision([member.precision for member in members] or ["fp32"])
    return Model(choice, network.eval().requires_grad_(False).to(device), device, precision, members, centerbias)


def _prepared(model: Model, requested: str) -> Model:
    hardware.reuse_freed_memory()
    precision = hardware.known_precision(model.choice, model.device, requested)
    if precision is None:
        with lock(str(hardware.decision_path(model.choice, model.device))):
            precision = hardware.known_precision(model.choice, model.device, requested) or decide(model)
            hardware.store_decision(model.choice, model.device, precision)
    return with_precision(model, precision)
