"""Digests of source code, so that an edit or an upgrade never reuses a stored number."""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from salzoo.core.files import digest, remembered, sha256

_HOST = Path(__file__).parents[1]
_DISTRIBUTIONS = {"PIL": "pillow", "cv2": "opencv-python-headless"}
_seen: dict[str, dict[str, str]] = {}


@functools.cache
def host_digest(*patterns: str) -> str:
    """Of salzoo's own files that match, such as `scoring/*.py`."""
    return _text_digest(sorted({path for pattern in patterns for path in _HOST.glob(pattern)}))


@functools.cache
def library_version(module: str) -> str | None:
    """The installed version of what provides `module`, without importing it."""
    try:
        return importlib.metadata.version(_DISTRIBUTIONS.get(module, module))
    except importlib.metadata.PackageNotFoundError:
        return None


def plugin_digest(loader: str) -> str:
    """Of the package that holds `loader`, the local code that it imports, and its libraries' versions."""
    own = loader.partition(":")[0].partition(".")[0]
    parts: dict[str, str] = {}
    local: dict[str, str] = {}
    pending = [own]
    while pending:
        module = pending.pop()
        if module in parts or module == "salzoo" or (module in sys.stdlib_module_names and module != own):
            continue
        origin = _origin(module)
        installed = origin is not None and {"site-packages", "dist-packages"} & set(origin.parts)
        if origin is None or (installed and module != own and not module.startswith("salzoo_")):
            parts[module] = library_version(module) or ""
            continue
        contents = _contents(origin)
        files = [path for path in contents if path.suffix == ".py"]
        text = _text_digest(files)
        parts[module] = local[module] = digest(text, [sha256(path) for path in contents if path.suffix != ".py"])
        pending += remembered("imports", text, list[str], functools.partial(_imports, files))
    _forget_if_edited(own, local)
    return digest(parts)


def _forget_if_edited(own: str, local: dict[str, str]) -> None:
    """Have the next import read the new code, or a long session would file old numbers under a new digest."""
    if _seen.setdefault(own, local) != local:
        _seen[own] = local
        for name in [name for name in sys.modules if name.partition(".")[0] in local]:
            del sys.modules[name]


def _origin(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec.origin and spec.has_location else None


def _contents(origin: Path) -> list[Path]:
    """A package's data files count too, since weights and settings are often kept among them."""
    if origin.is_file():
        return [origin]
    found = (path.relative_to(origin) for path in origin.rglob("*") if path.is_file())
    return sorted(origin / p for p in found if not any(part.startswith((".", "__pycache__")) for part in p.parts))


def _text_digest(files: list[Path]) -> str:
    return digest([(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files])


def _imports(files: list[Path]) -> list[str]:
    names: set[str] = set()
    for path in files:
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            continue  # importing it reports the fault
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return sorted({name.partition(".")[0] for name in names})
