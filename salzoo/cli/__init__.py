"""The command line. Each command parses, calls one function, and prints. Heavy imports wait until it runs."""

import errno
import functools
from collections.abc import Callable
from typing import Annotated, Any

import typer

from salzoo.cli import catalogue, run, store, training
from salzoo.cli.checks import check, doctor, new_plugin
from salzoo.cli.help import Command, examples
from salzoo.cli.results import analyze, compare, figure, leaderboard, report
from salzoo.cli.run import predict
from salzoo.core.code import library_version
from salzoo.core.console import notify, prepare_streams
from salzoo.core.errors import SalzooError
from salzoo.core.table import printable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    epilog=examples(""),
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FULL_DISK = "\nFinished work is kept. Free some space (see `salzoo cache`) and repeat the command."
_COMMANDS: dict[str, Callable[..., None]] = {
    "list": catalogue.list_,
    "info": catalogue.info,
    "fetch": catalogue.fetch,
    "run": run.run,
    "predict": predict,
    "leaderboard": leaderboard,
    "compare": compare,
    "analyze": analyze,
    "report": report,
    "figure": figure,
    "finetune": training.finetune,
    "export": training.export,
    "check": check,
    "doctor": doctor,
    "new-plugin": new_plugin,
    "cache": catalogue.cache,
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"salzoo {library_version('salzoo')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A zoo of video saliency models with one shared evaluator."""


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Faults that are not salzoo's own end in one message, with no traceback."""

    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except KeyboardInterrupt:
            notify("Stopped. Finished work is kept; repeat the command to resume.")
            raise typer.Exit(130) from None
        except BrokenPipeError:
            raise
        except (SalzooError, OSError) as error:
            full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = _FULL_DISK if full else ""
            notify("\n".join(map(printable, f"Error: {error}{advice}".splitlines())))
            raise typer.Exit(2) from None

    return guarded


for _name, _command in _COMMANDS.items():
    app.command(_name, cls=Command, epilog=examples(_name))(_guarded(_command))

_results = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="List, delete and exchange stored results.",
    epilog=examples("results"),
)
for _name, _command in store.COMMANDS.items():
    _results.command(_name, cls=Command, epilog=examples(f"results {_name}"))(_guarded(_command))
app.add_typer(_results, name="results")


def main() -> None:
    """The `salzoo` program."""
    prepare_streams()
    app(prog_name="salzoo")
