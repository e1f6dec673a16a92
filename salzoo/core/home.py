"""Where salzoo keeps what it stores."""

import os
from pathlib import Path
from typing import Literal

import platformdirs

Kind = Literal["cache", "datasets", "downloads", "finetuned", "locks", "results", "slurm", "weights"]


def home(kind: Kind) -> Path:
    """The folder for one kind of stored thing, under `SALZOO_HOME`. It may not exist yet.

    All lie within `store`, so that clearing `datasets` cannot touch a folder of that name that the user had.
    """
    root = os.environ.get("SALZOO_HOME") or platformdirs.user_data_dir("salzoo")
    return Path(root).expanduser().absolute() / "store" / kind
