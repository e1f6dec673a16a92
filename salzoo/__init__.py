"""A zoo of video saliency models with one shared evaluator.

Every name here is public. Each is imported on first use, so that announcing a plugin stays light.
"""

import ast
import functools
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

# By default torch's idle threads spin for so long that two runs on the same cores all but stop each other.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from salzoo._public import *  # noqa: F403
else:

    @functools.cache
    def _modules() -> dict[str, str]:
        tree = ast.parse(Path(__file__).with_name("_public.py").read_bytes())
        imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
        return {alias.name: node.module for node in imports for alias in node.names}

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        if name not in _modules():
            raise AttributeError(f"module 'salzoo' has no attribute '{name}'")
        return getattr(importlib.import_module(_modules()[name]), name)

    def __dir__() -> list[str]:
        return sorted(_modules())
