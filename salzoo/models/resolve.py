"""Finds the model that a name, a path or an object means, and the files that it will load."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from salzoo.core.errors import SalzooError, some
from salzoo.core.files import is_folder, sha256
from salzoo.core.plugins import find_model, model_plugin
from salzoo.core.process import forget_edited_modules
from salzoo.core.specs import ModelSpec
from salzoo.download.fetch import is_fetched
from salzoo.download.transfer import hub_file
from salzoo.models import tuned
from salzoo.models.kinds import (
    TUNED_ROLE,
    GoldStandard,
    MapsFolder,
    ObjectModel,
    ResolvedModel,
    ScriptModel,
    TunedModel,
)
from salzoo.models.options import MAIN_ROLE, Weights, weights_by_role

if TYPE_CHECKING:
    from salzoo.models.interface import Predictor
    from salzoo.models.run import Model

ModelLike: TypeAlias = "str | Path | Predictor | Model | ResolvedModel"
"""A model's name or path, what `wrap` or `load_model` returned, or any other `Predictor`."""
PREDICTION_VERSION = 1
"""Rises exactly when the host's decoding, preprocessing or running of a model changes a prediction."""


def resolve(names: Sequence[ModelLike], weights: Weights = None, download: bool = True) -> list[ResolvedModel]:
    """Look up models, and find or download their files. Every name is checked before anything is downloaded."""
    models = [look_up(name) for name in names]
    for index, model in enumerate(models):
        if isinstance(model, ObjectModel) and any(model.label == other.label for other in models[:index]):
            models[index] = replace(model, label=f"{model.label} {index + 1}")
    if len({model.label for model in models}) < len(models):
        raise SalzooError(f"A model is named twice among {some(model.label for model in models)}.")
    assigned = _assign(models, weights)
    if not download:
        for leaf in (leaf for model in models for leaf in model.leaves):
            for role, source in leaf.spec.files.items():
                if (leaf.base_label, role) not in assigned and not is_fetched(source, leaf.spec):
                    raise SalzooError(f"The files of {leaf.label} are not here. Run: salzoo fetch {leaf.label}")
    return [model.with_files(assigned, refresh=download) for model in models]


def look_up(name: ModelLike, offline: bool = False) -> ResolvedModel:
    """The model that `name` means. Its published files are not looked for yet, and none of its code runs.

    With `offline`, a model on the hub is looked for only in the hub's cache.
    """
    if isinstance(name, ResolvedModel):
        return name
    if not isinstance(name, str | os.PathLike):
        from salzoo.models.objects import from_object

        return from_object(name)
    if means_gold(name):
        raise SalzooError("gold is the gold standard, which is made of gaze and is no model. A folder is ./gold.")
    forget_edited_modules()
    text = os.fspath(name)
    file, _, attribute = text.rpartition(":")
    if file.endswith(".py"):
        return _from_script(Path(file).expanduser(), attribute)
    if text.startswith("hf:"):
        return _from_hub(text, offline)
    if isinstance(name, os.PathLike) or "/" in text or (is_folder(text) and not model_plugin(text)):
        return _from_folder(Path(text).expanduser())
    return _from_name(text, offline)


def means_gold(name: object) -> bool:
    """Whether a name stands for the gold standard. A plugin's model of that name comes first."""
    return isinstance(name, str) and name == GoldStandard.label and not model_plugin(name)


def look_up_again(location: str) -> ResolvedModel:
    """The model at a stored `location`, offline. A name is never taken for a path from the working folder."""
    if location.startswith("hf:") or Path(location).is_absolute():
        return look_up(location, offline=True)
    forget_edited_modules()
    return _from_name(location, offline=True)


def look_up_registered(label: str, offline: bool = True) -> ResolvedModel:
    """The model that a plugin announces as `label`. No file, folder or repository is looked for under that name."""
    spec = find_model(label)
    members = tuple(map(look_up_again if offline else look_up, spec.members))
    return ResolvedModel(
        label=spec.label, spec=spec, location=spec.label, plugin=model_plugin(spec.name), members=members
    )


def meanings(name: str | Path) -> tuple[set[str], str | None]:
    """The labels under which the model `name` may be stored, and its location if `name` is a path."""
    with suppress(SalzooError):
        model = look_up(name, offline=True)
        return {str(name), model.label}, None if model.label in (model.location, str(name)) else model.location
    return {str(name)}, None


def _from_name(name: str, offline: bool) -> ResolvedModel:
    if (folder := tuned.tuned_folder(name)) and (folder / tuned.RECORD_FILE).exists():
        return _from_tuned(folder, name)
    return look_up_registered(name, offline)


def _from_folder(folder: Path) -> ResolvedModel:
    if not folder.is_dir():
        raise SalzooError(f"{folder} is neither a model's name nor a folder.")
    folder = folder.resolve()
    if (folder / tuned.RECORD_FILE).exists():
        return _from_tuned(folder, str(folder))
    spec = ModelSpec(name="maps", loader="salzoo.models.load:PrecomputedMaps", options={"folder": str(folder)})
    return MapsFolder(label=f"maps:{folder.name}", spec=spec, location=str(folder), folder=folder)


def _from_hub(text: str, offline: bool) -> TunedModel:
    repo, _, revision = text.partition("@")
    record = hub_file(f"{repo}/{tuned.RECORD_FILE}@{revision}", offline)
    hub_file(f"{repo}/{tuned.WEIGHTS_FILE}@{record.parent.name}", offline)  # the same commit
    return replace(_from_tuned(record.parent, text), label=text)


def _from_tuned(folder: Path, location: str) -> TunedModel:
    """The record can only name a registered architecture, so no code comes from the folder."""
    record, weights = tuned.read_record(folder), folder / tuned.WEIGHTS_FILE
    if not weights.exists() or sha256(weights) != record.sha256:
        raise SalzooError(f"{weights} is missing, or is not the file that {tuned.RECORD_FILE} describes.")
    spec = tuned.tuned_spec(find_model(record.base), record)
    files, plugin = {TUNED_ROLE: weights}, model_plugin(spec.name)
    return TunedModel(label=record.label, spec=spec, location=location, plugin=plugin, files=files, record=record)


def _from_script(file: Path, attribute: str) -> ScriptModel:
    if not file.is_file() or not file.stem.isidentifier():
        raise SalzooError(f"{file} does not exist, or its name is not one that Python can import.")
    script = file.resolve()
    spec = ModelSpec(name=attribute.lower(), loader=f"{script.stem}:{attribute}", past=None)
    return ScriptModel(label=f"{script.name}:{attribute}", spec=spec, location=f"{script}:{attribute}", script=script)


def _assign(models: Sequence[ResolvedModel], weights: Weights) -> dict[tuple[str, str], Path]:
    """Each given file, by the label and the role that it is for."""
    slots = {(leaf.base_label, role): leaf for model in models for leaf in model.leaves for role in leaf.roles}
    assigned = {}
    for key, file in weights_by_role(weights).items():
        fits = [
            (label, role)
            for (label, role), leaf in slots.items()
            if key == role or (role == MAIN_ROLE and key in (label, leaf.spec.name))
        ]
        if len(fits) != 1:
            roles = some((label if role == MAIN_ROLE else role for label, role in slots), 12)
            advice = f"Write --weights ROLE=PATH, where ROLE is one of {roles}." if slots else "None takes any."
            raise SalzooError(f"Cannot tell which model's weights {file} holds. {advice}")
        path = assigned[fits[0]] = Path(file).expanduser().absolute()
        if not path.is_file():
            raise SalzooError(f"The weights file {file} does not exist.")
    return assigned
