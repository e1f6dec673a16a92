"""Rewrites the README's tables from the registry and from results.md: python docs/tables.py"""

import re
from pathlib import Path

from salzoo.catalogue import DatasetInfo, download_text, footnotes
from salzoo.core.plugins import registry

README = Path(__file__).parents[1] / "README.md"


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _linked(spec):
    return f"[`{spec.name}`]({spec.homepage})" if spec.homepage else f"`{spec.name}`"


def _models():
    rows, (numbers, notes) = {}, footnotes(spec.verified for spec in registry().models)
    for spec in registry().models:
        rows.setdefault((_linked(spec), spec.summary, spec.licence, numbers[spec.verified]), []).append(spec.variant)
    cells = [[name, ", ".join(filter(None, variants)), *facts] for (name, *facts), variants in rows.items()]
    return (
        _table(["Model", "Variants", "What it is", "Licence", "Verified"], cells)
        + "\n"
        + "".join(f"\n- {note}" for note in notes)
    )


def _datasets():
    rows = [
        [_linked(spec), spec.summary, spec.licence, download_text(DatasetInfo.of(spec)), spec.verified]
        for spec in registry().datasets
    ]
    return _table(["Dataset", "What it is", "Licence", "Download", "Verified"], rows)


def _results():
    return re.split("<!-- /?results -->", Path(__file__).with_name("results.md").read_text("utf-8"))[1].strip()


def with_tables(text):
    """The text with what stands between each pair of markers replaced."""
    for name, table in (("results", _results()), ("models", _models()), ("datasets", _datasets())):
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{table}\n<!-- /{name} -->{after}"
    return text


if __name__ == "__main__":
    README.write_text(with_tables(README.read_text("utf-8")), "utf-8")
