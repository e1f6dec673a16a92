"""Writes a table as LaTeX that fits the line, and that pdflatex takes whatever its cells hold."""

import re
import unicodedata
from collections.abc import Sequence

from salzoo.core.names import shortened
from salzoo.core.table import Best, Table

_MOST_COLUMNS = 9
"""More columns of numbers than this continue in another block below."""
_MOST_BESIDE_MARGINS = 4
"""With more margins than this in a row, they move under their numbers."""
_LONGEST_NAME = 32
_LONGEST_WORD = 16
"""In the notes, a longer word may be broken anywhere."""

_MATH = {"±": "pm", "≈": "approx", "·": "cdot", "×": "times", "↑": "uparrow", "↓": "downarrow", "$": "mathdollar"}
_MATH |= {
    "\\": "backslash",
    "~": "sim",
    "§": "mathsection",
    "¶": "mathparagraph",
    "†": "dagger",
    "‡": "ddagger",
    "µ": "mu",
    "λ": "lambda",
}
_MATH |= {"Λ": "Lambda", "ς": "varsigma", "≤": "leq", "≥": "geq", "→": "rightarrow"}
_MATH |= {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"}
_MATH |= {letter: unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"}

_SIGNS = {sign: f"$\\{name}$" for sign, name in _MATH.items()} | {sign: f"${sign}$" for sign in "<>|"}
_SIGNS |= {sign: "\\" + sign for sign in "&%#_"} | {sign: f"$\\{sign}$" for sign in "{}"}
_SIGNS |= {sign: f"{{{sign}}}" for sign in "[]*`"} | {"^": r"\^{}", '"': "''", "’": "'", "…": r"\dots{}"}  # noqa: RUF001
_SIGNS |= {"–": "--", "—": "---", "−": "$-$", "°": r"$^\circ$", "ß": r"\ss{}", "²": "$^2$", "³": "$^3$"}
_SIGNS |= {"ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ł": r"\l{}", "Ł": r"\L{}"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def latex(table: Table) -> str:
    """The table over its notes, for the inside of a `table` float. It needs the packages booktabs and graphicx."""
    names = list(dict.fromkeys(name for row in table.body for name in row[: table.labels]))
    names += [name for name in (*table.header, *table.spans) if name not in names]
    short = dict(zip(names, shortened([_spelt(name) for name in names], _LONGEST_NAME), strict=True))
    comments = [
        r"Needs \usepackage{booktabs,graphicx}.",
        *table.hints,
        *(f"{short[name]} is {name}" for name in names if short[name] != name),
    ]
    blocks = table.blocks(lambda block: len(block.header) - block.labels <= _MOST_COLUMNS)
    has_best = any(isinstance(cell, Best) for row in table.rows for cell in row)
    texts = filter(None, [table.title, "The best model is bold" if has_best else "", *table.notes])
    notes = [_paragraph(text if text.endswith(".") else f"{text}.") for text in texts]
    return "\n".join(
        [
            *(f"% {_one_line(comment)}" for comment in comments),
            r"\par\smallskip\begingroup\centering\footnotesize",
            *(_tabular(block, short) for block in blocks),
            r"\raggedright\scriptsize",
            *notes,
            r"\par\endgroup",
        ]
    )


def _tabular(table: Table, short: dict[str, str]) -> str:
    """One block, which is scaled down if it is wider than the line."""
    n_numbers = len(table.header) - table.labels
    stacked = max((sum(" ±" in cell for cell in row) for row in table.body), default=0) > _MOST_BESIDE_MARGINS

    def line(cells: Sequence[str], end: str = "") -> str:
        return " & ".join(cells) + r" \\" + end

    def lines(row: Sequence[str]) -> str:
        names = [_escaped(short[name]) for name in row[: table.labels]]
        values, margins = zip(*map(_number, row[table.labels :]), strict=True) if n_numbers else ((), ())
        if stacked and any(margins):
            return line([*names, *values], "[-3pt]\n") + line([*[""] * len(names), *margins])
        return line([*names, *(f"{value} {margin}".rstrip() for value, margin in zip(values, margins, strict=True))])

    spans = [(name, columns) for name, columns in table.spanned() if name]
    above = [rf"\multicolumn{{{len(own)}}}{{c}}{{{_escaped(short.get(name, ''))}}}" for name, own in table.spanned()]
    rules = "".join(rf"\cmidrule(l){{{own.start + 1}-{own.stop}}}" for _, own in spans)
    arrows = table.arrows or [""] * len(table.header)
    header = [_escaped(short[name] + arrow) for name, arrow in zip(table.header, arrows, strict=True)]
    return "\n".join(
        [
            rf"\setlength{{\tabcolsep}}{{{3 if n_numbers == _MOST_COLUMNS else 5}pt}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{'l' * table.labels}{'r' * n_numbers}@{{}}}}",
            r"\toprule",
            *([line(above), rules] if spans else []),
            line(header),
            r"\midrule",
            *map(lines, table.rows),
            *([r"\midrule", *map(lines, table.footer)] if table.footer else []),
            r"\bottomrule",
            r"\end{tabular}}\par\smallskip",
        ]
    )


def _number(cell: str) -> tuple[str, str]:
    """A cell's value and its margin."""
    value, sign, margin = cell.partition(" ±")
    text = _escaped(re.sub(r"(?<!\w)-(?=\d)", "−", _spelt(value)))
    bold = rf"\textbf{{\boldmath {text}}}" if isinstance(cell, Best) else text
    return bold, rf"{{\tiny {_escaped('±' + margin)}}}" if sign else ""


def _paragraph(text: str) -> str:
    words = _spelt(text).split()
    return " ".join(r"\allowbreak{}".join(map(_escaped, w)) if len(w) > _LONGEST_WORD else _escaped(w) for w in words)


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _spelt(text: str) -> str:
    """With its code point in place of each character that TeX's own fonts lack."""
    letters = unicodedata.normalize("NFC", text)
    return "".join(letter if _letter(letter) else f"<U+{ord(letter):04X}>" for letter in letters)


def _escaped(text: str) -> str:
    """What prints a text that has been `_spelt`. Two hyphens stay two."""
    return (
        "".join(_letter(letter) for letter in text) if "--" not in text else "-{}".join(map(_escaped, text.split("-")))
    )


def _letter(letter: str) -> str:
    """What prints a character; empty if nothing does."""
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if letter in _SIGNS:
        return _SIGNS[letter]
    if not (base.isascii() and base.isprintable() and all(accent in _ACCENTS for accent in accents)):
        return ""
    for accent in accents:
        base = f"\\{_ACCENTS[accent]}{{{base}}}"
    return base
