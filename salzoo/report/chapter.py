"""One dataset's part of the report: all that the page shows of it, and the files that go with that."""

from dataclasses import dataclass
from pathlib import Path

from salzoo.analysis.findings import DatasetFindings
from salzoo.analysis.leaderboard import Leaderboard
from salzoo.core.progress import progress
from salzoo.report.figures import Plot, write_figures
from salzoo.report.footage import Film, footage_of, write_preview
from salzoo.report.moments import Scene, write_scenes
from salzoo.report.paths import path_hider
from salzoo.report.style import Pen
from salzoo.report.timelines import Timelines, timelines


@dataclass(frozen=True)
class Chapter:
    """All but the tables are of the leaderboard's largest board."""

    folder: str
    title: str
    synthetic: bool
    leaderboard: Leaderboard
    findings: DatasetFindings
    pens: list[Pen]
    plots: list[Plot]
    timelines: Timelines
    previews: dict[str, Film]
    footage_notes: tuple[str, ...]
    scenes: list[Scene]
    scene_notes: list[str]


def write_chapter(
    leaderboard: Leaderboard, findings: DatasetFindings, folder: Path, top: int, moments: int, device: str
) -> Chapter:
    """Curves, timelines and clips show the `top` best models."""
    board = leaderboard.boards[0]
    rows, best = board.rows[:top], board.rows[0].result
    synthetic = best.manifest.dataset.synthetic
    title = leaderboard.dataset + " (synthetic)" * synthetic
    pens = [Pen.nth(index, row.name) for index, row in enumerate(rows)]
    folder.mkdir()
    hide = path_hider([leaderboard])
    for suffix, style in (("csv", "csv"), ("tex", "latex")):
        (folder / f"leaderboard.{suffix}").write_text(hide(leaderboard.format(style)) + "\n", "utf-8")
    footage, previews = footage_of(best), {}
    with progress(f"Encoding {len(footage.clips)} videos", len(footage.clips), "videos") as advance:
        for number, (name, clip) in enumerate(footage.clips.items(), 1):
            previews[name] = write_preview(clip, folder / f"video-{number}")
            advance(1)
    scenes, scene_notes = write_scenes(rows, footage, moments, device, folder) if moments else ([], [])
    return Chapter(
        folder=folder.name,
        title=title,
        synthetic=synthetic,
        leaderboard=leaderboard,
        findings=findings,
        pens=pens,
        plots=write_figures(board, findings, pens, title, folder),
        timelines=timelines(rows, pens, findings.cuts),
        previews=previews,
        footage_notes=footage.notes,
        scenes=scenes,
        scene_notes=scene_notes,
    )
