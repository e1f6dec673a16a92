"""Arguments and options that several commands share, and how their text is read."""

import itertools
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from salzoo.core import limits
from salzoo.core.errors import SalzooError
from salzoo.core.files import is_folder


def model_names(incomplete: str) -> list[str]:
    """Completes the last name of a list."""
    from salzoo.catalogue import model_labels

    done, comma, last = incomplete.rpartition(",")
    return [done + comma + label for label in model_labels() if label.startswith(last)]


def dataset_names(incomplete: str) -> list[str]:
    """Completes a dataset's name."""
    from salzoo.core.plugins import plugins

    return sorted(spec.name for plugin in plugins() for spec in plugin.datasets if spec.name.startswith(incomplete))


def any_names(incomplete: str) -> list[str]:
    """Completes a model's or a dataset's name."""
    return model_names(incomplete) + dataset_names(incomplete)


_MODEL = "NAME, NAME:VARIANT, file.py:Class, hf:OWNER/REPO, or a folder of maps or of tuned weights."
Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL, autocompletion=model_names)]
Models = Annotated[str, typer.Argument(metavar="MODEL[,MODEL…]", help=_MODEL, autocompletion=model_names)]
Dataset = Annotated[
    str,
    typer.Argument(metavar="DATASET", help="A name, or the folder of your own study.", autocompletion=dataset_names),
]
Datasets = Annotated[
    str,
    typer.Argument(
        metavar="DATASET[,DATASET…]", help="Names, or the folders of studies.", autocompletion=dataset_names
    ),
]
DatasetList = Annotated[
    list[str],
    typer.Argument(metavar="DATASET…", help="Names, or the folders of studies.", autocompletion=dataset_names),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A model or a dataset.", autocompletion=any_names)]

Data = Annotated[Path | None, typer.Option(metavar="PATH", help="Where a registered dataset already lies.")]
Places = Annotated[
    list[str] | None, typer.Option("--data", metavar="[NAME=]PATH", help="Where a registered dataset already lies.")
]
Split = Annotated[str | None, typer.Option(help="By default val, else test if it has gaze, else all.")]
Videos = Annotated[str | None, typer.Option(metavar="A,B", help="Only these videos.")]
Every = Annotated[int, typer.Option(metavar="N", help="Only frames N//2, N//2 + N, and so on.")]
Protocol = Annotated[str, typer.Option(help="salzoo, saltempto, dhf1k or ntire.")]
Static = Annotated[bool, typer.Option("--static", help="Repeat each frame through the model's whole context.")]
Weights = Annotated[
    list[str] | None,
    typer.Option(metavar="[ROLE=]PATH", help="A file in place of the published one. ROLE names a model or a file."),
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default CUDA if there is one.")]
Precision = Annotated[str, typer.Option(help="auto, fp32, bf16 or fp16.")]
METRICS = "ll, ig, ige, auc, sauc, nss, cc, sim, kld"
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]


def items(text: str | None) -> list[str] | None:
    """A list separated by commas."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def result_names(text: str) -> list[str]:
    """Names on a leaderboard, separated by commas. A comma within brackets is part of a name."""
    return [name.strip() for name in re.findall(r"(?:\([^)]*\)|\[[^]]*]|[^,])+", text) if name.strip()]


def datasets(*texts: str) -> list[str]:
    """Datasets, apart or separated by commas. An existing folder whose name holds one is still one dataset."""
    return [name for text in texts for name in ([text] if is_folder(text) else items(text) or [])]


def frames(text: str) -> set[int]:
    """From numbers and ranges, such as `5,40-90`. A range includes both its ends."""
    numbers: set[int] = set()
    for item in items(text) or ():
        found = re.fullmatch(r"(\d{1,12})(?:\s*-\s*(\d{1,12}))?", item)
        if not found or int(found[1]) > (last := int(found[2] or found[1])):
            raise SalzooError(f"--frames takes numbers from 0 and rising ranges, as in 5,40-90; not '{item}'.")
        limits.enforce(last, limits.MAX_FRAMES, "The frame asked for")
        numbers.update(range(int(found[1]), last + 1))
    return numbers


def places(given: list[str] | None) -> str | dict[str, str] | None:
    """From repeated `--data`: one folder, or folders by the names of their datasets."""
    if not given or (len(given) == 1 and ("=" not in given[0] or is_folder(given[0]))):
        return given[0] if given else None
    if not all("=" in text for text in given):
        raise SalzooError("With several datasets, say whose each folder is: --data NAME=PATH")
    return dict(text.split("=", 1) for text in given)


def weights_by_role(given: list[str] | None) -> dict[str, str]:
    """From repeated `--weights`. An existing file whose name holds `=` is still a file."""
    roles: dict[str, str] = {}
    for text in given or ():
        named = None if Path(text).exists() else re.fullmatch(r"([\w.:-]+)=(.+)", text)
        role, path = named.groups() if named else ("network", text)
        if role in roles:
            raise SalzooError(f"--weights gives two files for '{role}'. Write ROLE=PATH, with a role for each.")
        roles[role] = path
    return roles


def variants(given: list[str] | None) -> list[dict[str, Any]]:
    """From repeated `--option KEY=VALUE`, every combination of each key's values."""
    from salzoo.models.options import read_option

    values: dict[str, list[Any]] = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise SalzooError(f"Write --option KEY=VALUE, not '{text}'.")
        values.setdefault(key, []).append(read_option(value))
    return [dict(zip(values, combination, strict=True)) for combination in itertools.product(*values.values())]


def print_json(value: object) -> None:
    """Indented, on standard output."""
    print(msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2).decode())
