"""Checks of what a plugin announces."""

import subprocess
import sys

from salzoo.core.discovery import plugins
from salzoo.core.specs import ModelSpec

_LISTING = """
import pkgutil, sys
plugin = pkgutil.resolve_name(sys.argv[1])
list(plugin.salzoo_models())
print("\\n" + " and ".join(name for name in ("torch", "numpy") if name in sys.modules))
"""


def metadata_fault(spec: ModelSpec) -> str | None:
    """Users must be able to tell what a model is, whether they may use it, and where its weights come from."""
    absent = [field for field in ("summary", "licence", "citation") if not getattr(spec, field).strip()]
    absent += ["trained_on"] * bool(spec.files and not spec.trained_on)
    absent += [f"a url or page for the file '{role}'" for role, s in spec.files.items() if not s.url and not s.page]
    return f"Fill in {', '.join(absent)} in its ModelSpec." if absent else None


def listing_fault(spec: ModelSpec) -> str | None:
    """Announce the plugin in a new interpreter, and see what that imports."""
    module = next(plugin.module for plugin in plugins() if any(own.name == spec.name for own in plugin.models))
    done = subprocess.run([sys.executable, "-c", _LISTING, module], capture_output=True, text=True, check=False)
    if done.returncode:
        return f"{module} cannot be imported by itself: {done.stderr.strip().splitlines()[-1]}"
    heavy = done.stdout.splitlines()[-1]
    advice = "Move that code to the module that `loader` names, which is imported only when the model runs."
    return f"Importing {module} imports {heavy}, which slows every salzoo command. {advice}" if heavy else None
