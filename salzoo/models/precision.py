"""Which precision a model runs in, as far as that is known without loading it."""

from pathlib import Path

from salzoo.core.errors import SalzooError, unknown
from salzoo.core.files import digest, home, read_json
from salzoo.models.device import HARDWARE, Fast, device_type, fast_precisions
from salzoo.models.kinds import GoldStandard, MapsFolder, ObjectModel, ResolvedModel
from salzoo.models.resolve import PREDICTION_VERSION

PRECISIONS = ("auto", "fp32", "bf16", "fp16")


def known_precision(model: ResolvedModel, device: str, requested: str, fast: Fast | None = None) -> str | None:
    """The precision that a model will run in; None if `auto` has yet to decide.

    `fast` describes the hardware. By default it is this machine's, which only torch can tell.
    """
    if requested not in PRECISIONS:
        raise unknown("precision", requested, PRECISIONS)
    if model.members:
        found = [known_precision(member, device, requested, fast) for member in model.members]
        return None if None in found else joined_precision([str(precision) for precision in found])
    if isinstance(model, ObjectModel):
        if model.loaded and requested not in ("auto", model.loaded.precision):
            raise SalzooError(f"{model.label} was loaded in {model.loaded.precision}, so it cannot run in {requested}.")
        return model.loaded.precision if model.loaded else "fp32" if requested == "auto" else requested
    if isinstance(model, MapsFolder | GoldStandard) or (requested == "auto" and not model.spec.accelerate):
        return "fp32"
    if requested != "auto":
        return requested
    return read_json(decision_path(model, device, fast_precisions(device) if fast is None else fast), str)


def chosen_precisions(model: ResolvedModel, device: str) -> list[str]:
    """What `auto` has chosen for a model on any hardware of the device's type."""
    known = (known_precision(model, device, "auto", fast) for fast in HARDWARE[device_type(device)])
    return list(dict.fromkeys(filter(None, known)))


def joined_precision(members: list[str]) -> str:
    """An ensemble's precision."""
    return members[0] if len(set(members)) == 1 else "+".join(members)


def decision_path(model: ResolvedModel, device: str, fast: Fast) -> Path:
    """Where the precision that `auto` chose is kept: one for each model and kind of hardware."""
    key = digest(model.fingerprint, PREDICTION_VERSION, device_type(device), fast)
    return home("results") / "precision" / f"{key}.json"
