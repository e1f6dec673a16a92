"""A zoo of video saliency models with one shared evaluator.

Every name here is public. Each is imported on first use, so that announcing a plugin stays light.
"""

import ast
import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from salzoo.core.process import limit_spinning as _limit_spinning

_limit_spinning()

if TYPE_CHECKING:
    from salzoo._public import *  # noqa: F403

    __version__: str
else:

    @functools.cache
    def _modules() -> dict[str, str]:
        tree = ast.parse(Path(__file__).with_name("_public.py").read_bytes())
        imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
        return {alias.name: node.module for node in imports for alias in node.names}

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        if name == "__version__":
            return importlib.import_module("salzoo.core.code").library_version("salzoo")
        if name not in _modules():
            raise AttributeError(f"module 'salzoo' has no attribute '{name}'")
        if _modules()[name] == __name__:
            return importlib.import_module(f"{__name__}.{name}")
        return getattr(importlib.import_module(_modules()[name]), name)

    def __dir__() -> list[str]:
        return sorted(_modules())
