"""Keeps the layout of the user's disk out of a report, which is made to be shared."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from salzoo.analysis.leaderboard import Leaderboard
from salzoo.core.home import home


def path_hider(leaderboards: Iterable[Leaderboard]) -> Callable[[str], str]:
    """A function of text that cuts the path of each dataset, model and weights file down to `./NAME`."""
    paths = {str(home("results").parent)}
    for row in (row for leaderboard in leaderboards for board in leaderboard.boards for row in board.rows):
        model, dataset = row.result.manifest.model, row.result.manifest.dataset
        paths |= {model.name, *model.weights.values(), dataset.name, dataset.data or ""}
    folders = {str(path.parent) for path in map(Path, paths) if path.is_absolute() and path.parent.name}
    pattern = "|".join(re.escape(folder) for folder in sorted(folders, key=len, reverse=True))
    return partial(re.compile(rf"(?<![\w./])(?:{pattern})(?=[/\\])").sub, ".")
