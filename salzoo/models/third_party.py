"""Knows a third party's model by what its code does, by what it holds once loaded, and by what it reads as it runs."""

import copy
import functools
import importlib.util
import re
import sys
import sysconfig
import time
import types
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from torch import Tensor, nn

from salzoo.core import process
from salzoo.core.code import file_digest, library_version, local_code, site_folder
from salzoo.core.errors import SalzooError, some
from salzoo.core.files import digest, home, read_json, remembered, write_json
from salzoo.data.video import Video, moving_target
from salzoo.models.checkpoints import tensors_digest
from salzoo.models.contents import Array, Contents, Search, arrays_of, settings_digest
from salzoo.models.fingerprint import Fingerprint, Reads
from salzoo.models.interface import Ensemble, Predictor, WindowModel
from salzoo.models.kinds import ResolvedModel, ScriptModel
from salzoo.models.load import load_network
from salzoo.models.run import Model

_SAME_PREDICTION = 1e-3
"""The share of a map's own variation by which two maps may differ through rounding alone."""
_NO_INPUT_SUFFIXES = (".py", ".pyc")
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", sysconfig.get_path("stdlib"))


class _Inputs(msgspec.Struct, frozen=True):
    """What a model was seen to take in while it predicted one video."""

    files: list[str]
    tensors: bool
    """Whether it came to hold other tensors than it was loaded with."""
    folder: str | None
    """The working folder, if it named a file relative to that. From another, it would read another file."""


@dataclass
class _Drift:
    """What a plugin's running has changed in its modules and classes, such as a cache, which outlive the model."""

    originals: dict[str, Contents] = field(default_factory=dict)
    """What each changed variable held before."""
    opened: process.OpenedFiles = field(default_factory=process.OpenedFiles)
    """The files from which the new values may have come."""


_drifts: WeakKeyDictionary[types.ModuleType, _Drift] = WeakKeyDictionary()


class ThirdPartyModel:
    """A model that is built in order to be known. The network that was examined is the one that then runs."""

    def __init__(self, model: ResolvedModel) -> None:
        self._model, self._began, self._next_look = model, time.time_ns(), 0.0
        module, _, entry = model.spec.loader.partition(":")
        with process.importable(model.script_folder):
            if isinstance(model, ScriptModel):
                _require_own_name(model.script)
            process.forget_edited_modules(local_code(module).files)
            with process.noting_opened_files(loaded := process.OpenedFiles()):
                network = load_network(model)
            self._code = local_code(module, also={type(part).__module__ for part in network.modules()})
        process.watch_modules(self._code.files)
        self._behaviour = self._code.behaviour(entry)
        sources = *self._code.files.values(), *map(Path, self._inputs(loaded))
        self.sources = {str(path): own for path in sources if (own := file_digest(path))}
        """A digest of each file of its code, and of each that it opened while it was built."""
        self._checksum = functools.cache(lambda path: file_digest(Path(path)))
        """A file counts as it was when first asked for, so that an edit during a run cannot pass for its input."""
        self.network: Predictor | Ensemble | None = network
        """The network that was examined, until it is taken."""
        self.reach = network.frames_seen() if isinstance(network, WindowModel) else (None, 0)
        """How many earlier and later frames it sees. The past of other than a window model has no known bound."""
        self._running: tuple[nn.Module, list[object]] | None = None
        self._drift = _drifts.setdefault(sys.modules[module], _Drift())
        self._opened = copy.deepcopy(self._drift.opened)
        variables = _by_variable(self._contents(network))
        self._shared = {name: contents for name, contents in variables.items() if name}
        held = {place: value for own in (variables | self._drift.originals).values() for place, value in own.items()}
        arrays = arrays_of(held)
        self._digests = _digests(arrays)
        self._is_lazy = any(map(nn.parameter.is_lazy, network.parameters()))
        self.fingerprint = Fingerprint(
            code=digest(self._behaviour.digest, entry),
            options=digest(model.spec.options, model.spec.accelerate),
            weights={},
            tensors=digest(self._digests) if arrays else None,
            settings=settings_digest(held),
        )

    @property
    def library_versions(self) -> dict[str, str | None]:
        """The versions of the installed libraries that its code imports."""
        return {name: library_version(name) for name in sorted(self._code.libraries)}

    @functools.cached_property
    def random_tensors(self) -> list[str]:
        """The tensors that differ when it is built under another seed, if its predictions then differ too."""
        if not self._digests and not self._is_lazy:
            return []
        return remembered("random-tensors", (self.fingerprint, self._model.checksums), list[str], self._random_tensors)

    def _random_tensors(self) -> list[str]:
        built_on_import = any(isinstance(value, nn.Parameter) for value in self._contents(nn.Module()).values())
        with process.importing_afresh(self._code.files if built_on_import else ()):
            other = load_network(self._model, seed=1)
            digests = _digests(arrays_of(self._contents(other)))
        names = [name.lstrip(".") for name, own in self._digests.items() if digests.get(name, own) != own]
        names += [name for name, parameter in other.named_parameters() if nn.parameter.is_lazy(parameter)]
        if not names or isinstance(other, Ensemble):
            return names
        with suppress(SalzooError):
            first, second = self._prediction(load_network(self._model), 0), self._prediction(other, 1)
            if first.shape == second.shape and np.std(first - second) < _SAME_PREDICTION * np.std(first):
                return []  # such as the unused classifier of a backbone
        return names

    def _prediction(self, network: Predictor | Ensemble, seed: int) -> np.ndarray:
        model = Model(self._model, network, "cpu", "fp32", observed=False)
        clip = Video.from_array(moving_target(), centerbias=np.ones((1, 1), np.float32))
        with process.importable(self._model.script_folder), process.fixed_seeds(seed):
            ((_, log_density),) = model.predict(clip, [3])
        return np.exp(log_density)

    def take_network(self) -> Predictor | Ensemble:
        """The network that was examined; for any later caller, a new one."""
        network, self.network = self.network, None
        return load_network(self._model) if network is None else network

    @contextmanager
    def running(self, network: nn.Module) -> Iterator[None]:
        """The state in which its code runs, so that `note_inputs` can tell what it took in."""
        if self._running is None:
            self._running = network, self._tensor_versions(network)
        try:
            with process.importable(self._model.script_folder), process.noting_opened_files(self._opened):
                yield
        finally:
            if time.monotonic() > self._next_look:
                self._note_drift()

    def note_inputs(self, task: object) -> None:
        """Store what it has taken in so far, as what its prediction for the JSON-like `task` depends on."""
        self._note_drift()
        files = self._inputs(self._opened)
        tensors = self._running is not None and self._tensor_versions(self._running[0]) != self._running[1]
        if changed := [path for path in files if Path(path).stat().st_ctime_ns > self._began]:
            raise SalzooError(f"{some(changed, 2)} changed while {self._model.label} was running. Repeat the command.")
        if files or tensors:
            folder = str(Path.cwd()) if self._opened.relative.intersection(files) else None
            write_json(self._inputs_path(task), _Inputs(files, tensors, folder))
        else:
            self._inputs_path(task).unlink(missing_ok=True)

    def inputs_digest(self, task: object) -> str | None:
        """A digest of the present state of what `note_inputs` stored; None if that was nothing."""
        inputs = read_json(self._inputs_path(task), _Inputs)
        if inputs is None:
            return None
        if inputs.folder and inputs.folder != str(Path.cwd()):
            return "not known in this folder"
        return digest(list(map(self._checksum, inputs.files)), self._later_tensors if inputs.tensors else None)

    def reads(self, tasks: Iterable[object]) -> Reads | None:
        """The present state of all that `note_inputs` stored for those tasks; None if that was nothing."""
        found = [inputs for task in tasks if (inputs := read_json(self._inputs_path(task), _Inputs))]
        files = {path: self._checksum(path) for path in sorted({path for inputs in found for path in inputs.files})}
        tensors = self._later_tensors if any(inputs.tensors for inputs in found) else None
        return Reads(files, tensors, self._place) if found else None

    def would_read_other_than(self, reads: Reads) -> bool:
        """Whether its code lies elsewhere now, and so may find other files, or it comes to hold other tensors."""
        return reads.place != self._place or (reads.tensors is not None and reads.tensors != self._later_tensors)

    @functools.cached_property
    def _later_tensors(self) -> str:
        """A digest of the tensors that it holds after predicting, but for those that depend on the video."""
        model = Model(self._model, load_network(self._model), "cpu", "fp32", observed=False)
        found = []
        with suppress(SalzooError):  # a model that needs more than a video is known by its files alone
            for seed in (0, 1):
                clip = Video.from_array(moving_target(4, seed=seed), centerbias=np.ones((1, 1), np.float32))
                list(model.predict(clip, [3]))
                found.append(
                    {(name, tensors_digest([a])) for name, a in arrays_of(self._contents(model.network)).items()}
                )
        return digest(sorted(set.intersection(*found)) if found else None)

    def _note_drift(self) -> None:
        """Keep what its running changes out of later fingerprints. This takes at most a fiftieth of the time."""
        if self._running is None:
            return
        start, now = time.monotonic(), _by_variable(self._contents(self._running[0]))
        for name in (now.keys() | self._shared.keys()) - {""}:
            if _outline(now.get(name, {})) != _outline(before := self._shared.get(name, {})):
                self._drift.originals.setdefault(name, before)
        if self._drift.originals:
            files = self._inputs(self._opened)
            self._drift.opened.read.update(files)
            self._drift.opened.relative.update(self._opened.relative)
            process.watch_modules(self._code.files, map(Path, files))
        self._next_look = start + 50 * (time.monotonic() - start)

    def _inputs(self, opened: process.OpenedFiles) -> list[str]:
        return sorted(path for path in opened.read - opened.written if self._is_input(Path(path)))

    def _is_input(self, path: Path) -> bool:
        """Whether a file may be the model's own, and not code, a library's, the system's or salzoo's."""
        if path.suffix in _NO_INPUT_SUFFIXES or not path.is_file():
            return False
        if site := site_folder(path):
            return path.relative_to(site).parts[0].partition(".")[0] in {*self._code.installed, *self._code.files}
        return not any(path.is_relative_to(folder) for folder in (*_SYSTEM_FOLDERS, home("cache"), home("results")))

    @functools.cached_property
    def _place(self) -> str:
        return digest(sorted(self._code.files.values()))

    def _inputs_path(self, task: object) -> Path:
        """A copy of the code elsewhere may read other files, so this goes by where the code lies."""
        return home("results") / "reads" / f"{digest(self._place, self._model.fingerprint, task)}.json"

    def _tensor_versions(self, network: nn.Module) -> list[object]:
        """Changes when a tensor is added, replaced or written to, and costs no pass over their values."""
        arrays = arrays_of(self._contents(network))
        return [
            (name, id(array), array._version if isinstance(array, Tensor) and not array.is_inference() else 0)
            for name, array in arrays.items()
        ]

    def _contents(self, network: nn.Module) -> Contents:
        """The arrays and the settings that the network holds, and those of its modules' variables that it reads."""
        search = Search(set(self._code.files), self._behaviour.descriptive)
        found, read = dict(search.within(network, "", own=True)), self._behaviour.read
        for name in sorted(self._code.files.keys() & sys.modules.keys()):
            variables = {key: value for key, value in vars(sys.modules[name]).items() if read is None or key in read}
            found |= search.among(variables, f"{name}:", own=name in self._code.eager)
        return found


def _by_variable(contents: Contents) -> dict[str, Contents]:
    """Contents by the variable of a module or class that holds them. The network's own come under ""."""
    variables: dict[str, Contents] = {}
    for place, value in contents.items():
        variable = re.match(r"[^.:][^:]*:\.[^.]*", place)
        variables.setdefault(variable[0] if variable else "", {})[place] = value
    return variables


def _outline(contents: Contents) -> Contents:
    return {place: id(value) if isinstance(value, Array) else value for place, value in contents.items()}


def _digests(arrays: Mapping[str, Array]) -> dict[str, str]:
    return {name: tensors_digest([array]) for name, array in arrays.items()}


def _require_own_name(script: Path) -> None:
    process.forget_namesakes(script.parent)
    found = importlib.util.find_spec(script.stem)
    if not found or Path(found.origin or "").resolve() != script:
        raise SalzooError(f"Rename {script}: Python has another module called {script.stem}.")
