"""Where salzoo keeps what it stores."""

import os
from pathlib import Path
from typing import Literal

import platformdirs

Kind = Literal["cache", "datasets", "downloads", "finetuned", "locks", "results", "slurm", "weights"]


def home(kind: Kind) -> Path:
    """The folder for one kind of stored thing, under `SALZOO_HOME`. It may not exist yet."""
    root = os.environ.get("SALZOO_HOME") or platformdirs.user_data_dir("salzoo")
    return Path(root).expanduser().absolute() / kind
