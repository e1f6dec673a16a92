"""Writes the report."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from salzoo.analysis.analyze import analyze
from salzoo.analysis.groups import Selection
from salzoo.analysis.leaderboard import leaderboard
from salzoo.core.errors import SalzooError
from salzoo.core.files import lock
from salzoo.data.opening import dataset_name
from salzoo.export import receipts
from salzoo.models.hardware import pick_device
from salzoo.report.chapter import write_chapter
from salzoo.report.page import render

_INDEX, _RECEIPT = "index.html", "report"


def write_report(
    datasets: str | Path | Sequence[str | Path],
    folder: str | Path,
    *,
    top: int = 6,
    moments: int = 6,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> Path:
    """Write stored results as a static site that works offline, and return its `index.html`.

    Args:
        datasets: A name or a folder, or a list of them.
        folder: Where to write. An earlier report there is replaced, and other files are left alone.
        top: How many of the best models the curves, timelines and clips show. Tables and bars show all.
        moments: How many of the hardest moments to predict again and show as clips.
        device: For those predictions. By default CUDA if there is one.
        split: Only results on this split.
        protocol: Only results under this protocol.
        every: Only results of runs with this `every`.
        outdated: Also show results whose model, videos or gaze have changed since.
    """
    given = [datasets] if isinstance(datasets, str | Path) else datasets
    names, folder = list(dict.fromkeys(map(dataset_name, given))), Path(folder).expanduser()
    if not names:
        raise SalzooError("Name at least one dataset.")
    if top < 1 or moments < 0:
        raise SalzooError("--top must be at least 1, and --moments at least 0.")
    device = pick_device(device)
    _require_place(folder, names)
    boards = [leaderboard(name, **selection) for name in names]
    analysis = analyze(names, **selection)
    folder.mkdir(parents=True, exist_ok=True)
    with lock(str(folder.resolve())), tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
        scratch = Path(temporary)
        chapters = [
            write_chapter(board, findings, scratch / place, top, moments, device)
            for board, findings, place in zip(
                boards, analysis.datasets, _places(b.dataset for b in boards), strict=True
            )
        ]
        (scratch / _INDEX).write_text(render(chapters, analysis.agreements), "utf-8")
        paths = [*sorted(scratch.glob("*/*")), scratch / _INDEX]
        files = {path.relative_to(scratch).as_posix(): path for path in paths}
        _require_ours(folder, files)
        receipts.deliver(folder, _RECEIPT, _RECEIPT, _RECEIPT, files)
    return folder / _INDEX


def _require_place(folder: Path, datasets: Sequence[str]) -> None:
    if folder.suffix.lower() == ".html" or any(path.is_file() for path in (folder, *folder.parents)):
        raise SalzooError(f"Cannot write the report to {folder}: it needs a folder.")
    for study in map(Path, datasets):
        if study.is_absolute() and folder.resolve().is_relative_to(study):
            raise SalzooError(f"{folder} lies in {study}, where it would be read as input. Write elsewhere.")
    _require_ours(folder, [_INDEX])


def _require_ours(folder: Path, names: Iterable[str]) -> None:
    earlier = receipts.read_receipts(folder).get(_RECEIPT)
    receipts.require_ours((folder / name for name in names), earlier.intact(folder) if earlier else ())


def _places(labels: Iterable[str]) -> list[str]:
    """A folder for each dataset, whose name is safe in a link and on any file system."""
    places: list[str] = []
    for label in labels:
        place = re.sub(r"[^a-z0-9]+", "-", label.lower())[:40].strip("-") or "dataset"
        while place in places:
            place += f"-{len(places) + 1}"
        places.append(place)
    return places
