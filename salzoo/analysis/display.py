"""What every answer to a question about stored results can do: print, show in a notebook, and become JSON."""

import html
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from salzoo.core.table import Table, printable
from salzoo.scoring.intervals import Score


class Tabular(ABC):
    """A record that shows itself as tables."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """In reading order."""

    def advice(self) -> list[str]:
        """Lines that end in a command. They follow the tables unwrapped, so that they can be copied."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """The record that `--json` prints. What cannot be computed is None."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self, enc_hook=_plain))
        return plain

    def __repr__(self) -> str:
        return "\n\n".join([*(table.text() for table in self.tables()), *map(printable, self.advice())])

    def _repr_html_(self) -> str:
        advice = (f"<pre>{html.escape(line)}</pre>" for line in self.advice())
        return "".join([*(table.html() for table in self.tables()), *advice])


def number(score: Score | None, style: str = "z.3f") -> str:
    """The value and the half-width of its interval."""
    if score is None or score.value is None:
        return "–"
    return f"{score.value:{style}}" + (f" ±{score.ci[1] - score.value:{style}}" if score.ci else "")


def _plain(value: Any) -> object:
    """Of a NumPy array or scalar."""
    return value.tolist()
