"""`salzoo report`."""

from pathlib import Path
from typing import Annotated

import typer

from salzoo.cli import analysis, options
from salzoo.core.table import printable


def report(
    datasets: Annotated[
        list[str], typer.Argument(metavar="DATASET…", help="Names or folders.", autocompletion=options.dataset_names)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    top: Annotated[int, typer.Option(metavar="N", help="Models in the curves, timelines and clips.")] = 6,
    moments: Annotated[int, typer.Option(metavar="N", help="Hardest moments to predict again and show.")] = 6,
    split: analysis.Split = None,
    protocol: analysis.Protocol = None,
    every: analysis.Every = None,
    outdated: analysis.Outdated = False,
    device: options.Device = None,
) -> None:
    """Write stored results as a site that works offline, with figures as PDF."""
    from salzoo.report.site import write_report

    index = write_report(
        datasets,
        output,
        top=top,
        moments=moments,
        device=device,
        split=split,
        protocol=protocol,
        every=every,
        outdated=outdated,
    )
    print(printable(str(index)))
