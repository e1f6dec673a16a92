"""Models in the caller's own memory: `wrap` for a plain module, and borrowing one without changing it."""

import copy
import itertools
from collections.abc import Iterable
from dataclasses import replace

import msgspec
import torch
from torch import Tensor, nn

from salzoo.core.arguments import checked
from salzoo.core.code import is_library
from salzoo.core.errors import SalzooError, unknown, whole_number, wrong_type
from salzoo.core.specs import ModelSpec
from salzoo.models.checkpoints import held_digest
from salzoo.models.contents import Search, settings_digest
from salzoo.models.contract import require_contract
from salzoo.models.interface import OUTPUTS, Predictor, WindowModel
from salzoo.models.kinds import ObjectModel
from salzoo.models.preprocess import Method, Normalise, Resize
from salzoo.models.run import Model


class Wrapped(WindowModel):
    """A plain module as a model. It holds the module itself, and so follows its training."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    @property
    def device(self) -> torch.device:
        return next(itertools.chain(self.module.parameters(), self.module.buffers()), self._anchor).device

    def forward(self, clips: Tensor) -> Tensor:
        like = next((own for own in self.module.parameters() if own.is_floating_point()), clips)
        maps: Tensor = self.module(clips.to(like.dtype))
        if not isinstance(maps, Tensor):
            raise wrong_type("its module must give one tensor of batch × rows × columns", maps)
        return maps


@checked
def wrap(
    module: nn.Module,
    *,
    size: tuple[int, int],
    offsets: Iterable[int] = (0,),
    output: str = "map",
    resize: Method = "pillow-bilinear",
    normalise: Normalise | None = None,
) -> Wrapped:
    """Make a model of a module, for `evaluate` and `predict`. They leave the module as it was.

    Args:
        module: From batch × RGB × time × height × width to batch × rows × columns.
        size: The height and width that frames are resized to.
        offsets: The frames of a window, relative to the one predicted.
        output: `map` if the module gives non-negative maps, or `logits` for log densities.
        resize: The library and kernel that resize the frames.
        normalise: By default ImageNet's mean and standard deviation.
    """
    if output not in OUTPUTS:
        raise unknown("`output`", str(output), OUTPUTS)
    wrapped = Wrapped(module)
    wrapped.resize = Resize(tuple(size) if isinstance(size, list) else size, resize)
    wrapped.offsets = tuple(whole_number("offsets", offset) for offset in offsets)
    wrapped.output, wrapped.normalise = output, normalise or Normalise()  # type: ignore[assignment]
    if not wrapped.offsets:
        raise SalzooError("`offsets` names no frame. For the predicted frame alone, it is (0,).")
    require_contract(wrapped)
    return wrapped


def from_object(source: object) -> ObjectModel:
    """What salzoo can know about a model that it did not build."""
    if isinstance(source, Model):
        label, spec, networks = source.label, msgspec.structs.replace(source.resolved.spec, files={}), _networks(source)
    elif isinstance(source, Predictor):
        require_contract(source)
        label, networks = type(source.module if isinstance(source, Wrapped) else source).__name__, [source]
        past, future = source.frames_seen() if isinstance(source, WindowModel) else (None, 0)
        spec = ModelSpec(name="object", loader="salzoo:Predictor", past=past, future=future)
    elif isinstance(source, nn.Module):
        raise SalzooError(
            f"{type(source).__name__} is a plain module, and salzoo must be told what it takes and gives:"
            ' salzoo.wrap(module, size=(height, width), offsets=(0,), output="logits")'
        )
    else:
        raise wrong_type("A model is a name, a path, a Predictor, or what wrap or load_model returns", source)
    digest = held_digest(*networks)
    return ObjectModel(
        label=label, spec=spec, location=f"<{label}>", source=source, tensors=digest, settings=_settings(networks)
    )


def _settings(networks: list[nn.Module]) -> str:
    modules = {type(part).__module__ for network in networks for part in network.modules()}
    own = {name for name in modules if (top := name.partition(".")[0]) != "salzoo" and not is_library(top)}
    return settings_digest(dict(Search(own, set()).within(networks, "", own=True)))


def borrow(resolved: ObjectModel, device: str, precision: str) -> Model:
    """The caller's model, ready to predict. One that lies on another device is copied."""
    source = resolved.source
    if isinstance(source, Model):
        if torch.empty(0, device=source.device).device != torch.empty(0, device=device).device:
            raise SalzooError(f"{source.label} was loaded on {source.device}, so it cannot run on {device}.")
        return replace(source, resolved=resolved)
    source.require_trained()
    if source.device != torch.empty(0, device=device).device:
        source = copy.deepcopy(source).to(device)
    return Model(resolved, source, device, precision)


def _networks(model: Model) -> list[nn.Module]:
    return [model.network, *(network for member in model.members for network in _networks(member))]
