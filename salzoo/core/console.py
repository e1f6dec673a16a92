"""Notices and progress, on standard error, and the encoding of what the program prints."""

import functools
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from salzoo.core.table import printable

if TYPE_CHECKING:
    from rich.progress import Progress, Task

Advance = Callable[[int], None]
"""What `progress` yields: a function to call with each amount done."""

_QUIET_SECONDS, _REDRAW_SECONDS, _LOG_SECONDS = 1.0, 0.2, 30.0
_DRAWING = threading.Lock()


def prepare_streams() -> None:
    """Write UTF-8 to pipes and files, whatever the locale. A terminal keeps its encoding, and escapes the rest."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def notify(message: str) -> None:
    """Tell the user something that is not the result. On a terminal it appears above any progress bars."""
    if sys.stderr.isatty():
        _bars().console.out(message, highlight=False)
    else:
        print(message, file=sys.stderr, flush=True)


def size_text(n_bytes: float) -> str:
    """A size in decimal units."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:.1f} {unit}"
    return f"{n_bytes / 1e3:.0f} kB"


@contextmanager
def progress(title: str, total: int | None, unit: str, slow_hint: str = "") -> Iterator[Advance]:
    """Yield a function to call with each amount done.

    A terminal gets a bar; a log gets a line every half minute. Quick work shows nothing.
    `slow_hint` is shown once if more than an hour is left.
    """
    bars = _bars()
    live = sys.stderr.isatty() and bars.console.is_interactive
    task_id = bars.add_task(printable(title), total=total or None, visible=False)
    task = next(task for task in bars.tasks if task.id == task_id)
    start, first, due = time.monotonic(), 0.0, 0.0

    def advance(amount: int) -> None:
        nonlocal first, due, slow_hint
        bars.advance(task_id, amount)
        now = time.monotonic()
        first = first or now  # timed from the first amount, after any warming up
        if now < max(due, first + _QUIET_SECONDS):
            return
        due = now + (_REDRAW_SECONDS if live else _LOG_SECONDS)
        if slow_hint and (task.time_remaining or 0) > 3600 and now - first > 10:
            notify(slow_hint)
            slow_hint = ""
        # Amounts may come in bursts, and the next can take as long as the first did.
        status = _status(task, unit, with_rate=now - first > first - start)
        if live:
            with _DRAWING:
                bars.update(task_id, visible=True, status=status, refresh=True)
                bars.start()
        else:
            notify(f"{task.description}: {status}")

    try:
        yield advance
    finally:
        with _DRAWING:
            bars.remove_task(task_id)
            bars.refresh()
            if bars.live.is_started and not any(other.visible for other in bars.tasks):
                bars.stop()


@functools.cache
def _bars() -> "Progress":
    """The one display that all progress shares, since work may be nested or run on several threads."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
        BarColumn(20),
        TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True, force_jupyter=False),
        auto_refresh=False,
        speed_estimate_period=3600,  # one step, such as a video on a cluster, can take many minutes
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def _status(task: "Task", unit: str, with_rate: bool) -> str:
    """How much is done, how fast, and how long is left."""
    done, total, rate, left = task.completed, task.total, task.speed or 0, task.time_remaining
    if unit == "bytes":
        amount, speed = size_text(done) + (f" of {size_text(total)}" if total else ""), size_text(rate)
    else:
        amount = f"{done:,}" + (f" of {total:,}" if total else "") + f" {unit}"
        speed = f"{rate:.3g}" if rate < 100 else f"{rate:,.0f}"
    if not with_rate:
        return amount
    return f"{amount}, {speed}/s" + ("" if left is None else f", {timedelta(seconds=left)} left")
