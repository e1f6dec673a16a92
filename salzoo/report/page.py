"""Fills the page's templates. Every value is escaped."""

from collections.abc import Sequence

import jinja2

from salzoo.analysis.findings import Agreement
from salzoo.analysis.findings_tables import agreement_table, dataset_tables
from salzoo.analysis.groups import run_command
from salzoo.core.code import library_version
from salzoo.core.table import printable
from salzoo.evaluation.table import baseline_rows, cell
from salzoo.export.canvas import TOP_BITS
from salzoo.report.chapter import Chapter
from salzoo.report.paths import path_hider
from salzoo.scoring.protocols import METRICS


def render(chapters: Sequence[Chapter], agreements: Sequence[Agreement]) -> str:
    """The whole page, with its styles and script in it."""
    hide = path_hider(chapter.leaderboard for chapter in chapters)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("salzoo.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(hide(value).replace("\n", " ")) if type(value) is str else value,
    )
    environment.filters["bits"] = lambda value: f"{value:z.2f}".replace("-", "−")
    environment.globals |= {
        "METRICS": METRICS,
        "TOP_BITS": TOP_BITS,
        "cell": cell,
        "dataset_tables": dataset_tables,
        "baseline_rows": baseline_rows,
        "run_command": run_command,
    }
    return environment.get_template("index.html").render(
        chapters=chapters,
        agreement=agreement_table(agreements) if agreements else None,
        version=library_version("salzoo"),
    )
