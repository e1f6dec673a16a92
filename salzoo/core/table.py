"""A table of text, and the ways to show it. Whatever its cells hold stays text in every one."""

import csv
import html
import io
import re
import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≈": r"$\approx$",
    "·": r"$\cdot$",
}
_LATEX |= {"[": "{[}", "]": "{]}", "*": "{*}", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}", "¶": r"\P{}"}
_LATEX |= {"–": "--", "−": "$-$", "×": r"$\times$"} | {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True, repr=False)
class Table:
    """The first `labels` columns are words, and the others numbers, each perhaps followed by ` ±margin`."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1

    def text(self, width: int | None = None) -> str:
        """For a terminal. In a narrow one, margins move under their numbers and words wrap."""
        width = width or shutil.get_terminal_size((160, 0)).columns
        cells = [[[printable(cell)] for cell in row] for row in (self.header, *self.rows)]
        if sum(_widths(cells)) + 2 * len(self.header) - 2 > width:
            cells = [[lines[0].replace(" ±", "\n±").split("\n") for lines in row] for row in cells]
            room = max(width - sum(_widths(cells)[:-1]) - 2 * len(self.header) + 2, 24)
            if self.labels == len(self.header):
                cells = [[*row[:-1], textwrap.wrap(row[-1][0], room) or [""]] for row in cells]
        widths = _widths(cells)
        head, *body = (self._lines(row, widths) for row in cells)
        rule = "─" * min(sum(widths) + 2 * len(widths) - 2, width)
        title, *notes = (textwrap.fill(printable(line), width) for line in (self.title, *self.notes))
        return "\n".join([*([title, ""] if title else []), head, rule, *body, *([""] if notes else []), *notes])

    def markdown(self) -> str:
        """As a pipe table."""

        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))

        rule = ["---" if column < self.labels else "---:" for column in range(len(self.header))]
        head, *body = ([escaped(cell) for cell in row] for row in (self.header, *self.rows))
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        return "\n\n".join(filter(None, [escaped(self.title), table, *map(escaped, self.notes)]))

    def latex(self) -> str:
        """As a `tabular` for booktabs, with the title and notes as comments."""

        def line(row: Sequence[str]) -> str:
            cells = (cell if i < self.labels else re.sub("^-", "−", cell) for i, cell in enumerate(row))
            return " & ".join("".join(_LATEX.get(c, c) for c in printable(cell)) for cell in cells) + r" \\"

        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        comments = [f"% {printable(text)}" for text in (self.title, *self.notes) if text]
        head = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(self.header), r"\midrule"]
        return "\n".join([*comments, *head, *map(line, self.rows), r"\bottomrule", r"\end{tabular}"])

    def html(self) -> str:
        """For a notebook."""

        def line(tag: str, row: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.title)}</p>{table}{notes}</div>'

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def _lines(self, row: list[list[str]], widths: list[int]) -> str:
        def line(index: int) -> str:
            texts = (lines[index] if index < len(lines) else "" for lines in row)
            padded = (f"{text:{'<' if i < self.labels else '>'}{widths[i]}}" for i, text in enumerate(texts))
            return "  ".join(padded).rstrip()

        return "\n".join(map(line, range(max(map(len, row)))))


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def csv_text(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Numbers stay numbers. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    safe = ([f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+\-@]|[\t\r]", c) else c for c in row] for row in rows)
    csv.writer(output, lineterminator="\n").writerows([header, *safe])
    return output.getvalue().rstrip("\n")


def _widths(cells: list[list[list[str]]]) -> list[int]:
    return [max(len(line) for lines in column for line in lines) for column in zip(*cells, strict=True)]
